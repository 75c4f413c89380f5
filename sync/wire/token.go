package wire

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

const tokenPrefix = "policyd1."

// JoinToken is all that a device needs to enrol. It pins the trust root, and cannot publish.
type JoinToken struct {
	Server      string        `json:"server"`
	Fleet       string        `json:"fleet"`
	RootVersion int64         `json:"rootVersion"`
	Root        bundle.Digest `json:"root"`
	Group       string        `json:"group"`
	Secret      string        `json:"secret,omitempty"`
	Static      bool          `json:"static,omitempty"` // Server is a static host, or empty for an air gap
}

// Encode returns the token as one word that no shell or installer needs quoted.
func (t JoinToken) Encode() string {
	data, _ := json.Marshal(t)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// ParseJoinToken decodes a token, even one that was quoted or wrapped when pasted. Its errors never show the text.
func ParseJoinToken(text string) (JoinToken, error) {
	var token JoinToken
	const remedy = "copy the whole line that policyctl join-token prints"
	encoded, ok := strings.CutPrefix(strings.Trim(strings.Join(strings.Fields(text), ""), `"'`), tokenPrefix)
	if !ok {
		return token, problem.New("bad-token", remedy, "this is not a join token: it does not start with %q", tokenPrefix)
	}
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(data, &token) != nil || !token.Root.Valid() || token.Server == "" && !token.Static || token.Group == "" {
		return JoinToken{}, problem.New("bad-token", remedy, "the join token is cut short or altered")
	}
	return token, nil
}
