package company

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

// offlineWithPlugin builds a plugin, and runs the test where its SDK can reach nothing but loopback.
func offlineWithPlugin(t *testing.T, scheme string) bool {
	dir := t.TempDir()
	if !testenv.InNamespace(syscall.CLONE_NEWNET) {
		rig.Run(t, exec.Command(testenv.Tool(t, "go"), "build", "-C", filepath.Join(testenv.ModuleDir(t), "kms"), "-trimpath", "-ldflags=-s -w", "-o", dir, "./cmd/sigstore-kms-"+scheme)).OK()
	}
	return testenv.Unshared(t, syscall.CLONE_NEWNET, "PATH="+dir+":"+os.Getenv("PATH"), "HOME="+dir)
}

// publishWith has a job that holds no key file publish a release, which a device installs.
func publishWith(t *testing.T, key string, env ...string) *rig.Admin {
	company := rig.New(t)
	company.Push(rig.Settings("first")).OK()
	job := rig.NewAdmin(t)
	job.Env = append(job.Env, env...)
	rig.WriteFiles(t, job.Home, map[string]string{"ci.pub": job.Ctl("keys", "new", "--name", "ci", "--kms", key).OK()})
	company.Ctl("keys", "add", filepath.Join(job.Home, "ci.pub"), "--yes").OK()
	rig.WriteFiles(t, job.Home, map[string]string{"token": company.Ctl("tokens", "create", "ci", "--role", "publisher").OK()})
	job.Ctl("login", company.Server.URL, "--token-file", filepath.Join(job.Home, "token")).OK()
	job.Push(rig.Settings("second")).Expect(0, "Published release 3")
	device := company.Join()
	device.Policyd("sync").OK()
	if release := device.Status().Release; release != 3 {
		t.Errorf("the device has release %d", release)
	}
	return job
}

func TestAKeyInVaultSignsARelease(t *testing.T) {
	vault := testenv.Tool(t, "vault")
	if !offlineWithPlugin(t, "hashivault") {
		return
	}
	env := []string{"VAULT_ADDR=http://127.0.0.1:8200", "VAULT_TOKEN=made-up"}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(vault, args...)
		cmd.Env = append(os.Environ(), env...)
		return cmd
	}
	server := rig.Start(t, command("server", "-dev", "-dev-root-token-id=made-up"))
	rig.Eventually(t, "Vault to start", func() bool { return strings.Contains(server.Log(), "Root Token") })
	rig.Run(t, command("secrets", "enable", "transit")).OK()
	rig.Run(t, command("write", "transit/keys/ci", "type=ecdsa-p256")).OK()

	job := publishWith(t, "hashivault://ci", env...)
	job.Env = append(job.Env, "VAULT_TOKEN=revoked")
	job.Push(rig.Settings("third")).Expect(2, "permission denied")
}

func TestAKeyInAWSKMSSignsARelease(t *testing.T) {
	if !offlineWithPlugin(t, "awskms") {
		return
	}
	key := testfleet.Must(attest.NewKey())
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Message []byte }
		_ = json.NewDecoder(r.Body).Decode(&request)
		_ = json.NewEncoder(w).Encode(map[string]map[string]any{
			"TrentService.DescribeKey":  {"KeyMetadata": map[string]any{"KeyId": "ci", "SigningAlgorithms": []string{"ECDSA_SHA_256"}}},
			"TrentService.GetPublicKey": {"PublicKey": testfleet.Must(x509.MarshalPKIXPublicKey(key.Public()))},
			"TrentService.Sign":         {"Signature": testfleet.Must(ecdsa.SignASN1(rand.Reader, key, append(request.Message, make([]byte, 32)...)[:32]))},
		}[r.Header.Get("X-Amz-Target")])
	}))
	defer standIn.Close()
	publishWith(t, "awskms:///alias/ci", "AWS_ENDPOINT_URL="+standIn.URL, "AWS_REGION=eu-west-1",
		"AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up", "AWS_EC2_METADATA_DISABLED=true")
}
