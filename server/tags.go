package server

import (
	"crypto/ecdsa"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// tag names an offer. A device stores it as text and repeats it in each poll, so it also tells a restored server what that has lost.
type tag struct {
	timestamp  int64  // the version of the repository's timestamp
	advancedTo int64  // the policy being rolled out, if that had reached the device; or 0
	checkpoint int64  // the database's latest
	proof      string // that this server issued the checkpoint
}

// tagText is a tag as devices hold it.
type tagText struct{ whole, beforeCheckpoint string }

func (t tag) text() tagText {
	start := fmt.Sprintf("%d %d ", t.timestamp, t.advancedTo)
	return tagText{fmt.Sprintf("%s%d %s", start, t.checkpoint, t.proof), start}
}

func parseTag(text string) (t tag, ok bool) {
	_, err := fmt.Sscanf(text, "%d %d %d %s", &t.timestamp, &t.advancedTo, &t.checkpoint, &t.proof)
	return t, err == nil
}

// makeTags sets the two tags that the repository's offers can have.
func (r *repository) makeTags() {
	t := tag{timestamp: r.head.Online.Version, checkpoint: r.head.Checkpoint, proof: checkpointProof(r.key, r.head.Checkpoint)}
	if r.waitingTag = t.text(); r.hasRollout() {
		t.advancedTo = r.manifest().Rollout.Next.Version
		r.advancedTag = t.text()
	}
}

func (r *repository) tag(advance bool) tagText {
	if advance {
		return r.advancedTag
	}
	return r.waitingTag
}

// checkpointProof is a MAC, so that no device can make up a restore.
func checkpointProof(key *ecdsa.PrivateKey, checkpoint int64) string {
	secret, _ := key.Bytes() // cannot fail for a P-256 key
	mac := hmac.New(sha256.New, secret)
	fmt.Fprint(mac, "policyd checkpoint ", checkpoint)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// issued reports whether a tag's checkpoint was issued under the present key.
func (r *repository) issued(t tag) bool {
	return hmac.Equal([]byte(t.proof), []byte(checkpointProof(r.key, t.checkpoint)))
}
