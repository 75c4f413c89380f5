package trust

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func backup(t *testing.T, company *rig.Company) string {
	file := filepath.Join(t.TempDir(), "backup.db")
	server(t, "backup", file, "--data", company.Server.Data).OK()
	return file
}

// loseServer starts an empty server at the old address, from a backup if there is one.
func loseServer(t *testing.T, company *rig.Company, backup string) {
	company.Server.Kill()
	testenv.Check(t, os.RemoveAll(company.Server.Data))
	if backup != "" {
		server(t, "restore", backup, "--data", company.Server.Data).OK()
	}
	company.Server.Restart()
	if backup == "" {
		company.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile()).OK()
	}
}

// awaitServer waits until a server that is starting afresh has a release.
func awaitServer(t *testing.T, company *rig.Company, release int64) {
	rig.Eventually(t, "the server to follow", func() bool {
		var status rig.FleetStatus
		return strings.Count(company.Server.Log(), "msg=listening") > 1 &&
			json.Unmarshal([]byte(company.Ctl("status", "--json").Stdout), &status) == nil && status.Release == release
	})
}

func TestRestoreFromAnOldBackup(t *testing.T) {
	t.Parallel()
	company, early := started(t)
	stolen, leaked := company.Join(), company.JoinToken("--name", "leaked")
	expectModel(t, stolen, "first")
	old := backup(t, company)

	company.Ctl("keys", "rotate", "publisher", "--yes").OK()
	company.Ctl("devices", "revoke", idOf(stolen), "--yes").OK()
	company.Ctl("tokens", "revoke", tokenID(t, company.Admin, "leaked")).OK()
	company.Push(rig.Settings("second")).Expect(0, "Published release 4")
	late := company.Join()
	expectModel(t, early, "second")
	expectModel(t, late, "second")

	loseServer(t, company, old)
	early.Policyd("sync").Expect(2)
	expectInstalled(t, early, "second")
	company.Ctl("status").Expect(0, "devices have release 4", "policyctl recover")
	company.Ctl("recover", "--yes").Expect(0, "Published release 5", "Put back 3 earlier releases", "Revoked token")
	expectModel(t, early, "second")
	expectModel(t, late, "second")
	stolen.Policyd("sync").Expect(2, "revoked")
	rig.NewDevice(t).Policyd("join", "--token-file", leaked).Expect(2, "revoked")
	company.Ctl("status").Expect(0, "2 devices: 2 compliant")
	company.Ctl("recover", "--yes").Expect(0, "has release 5")
}

func TestRestoreWhileTheServerRuns(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	company.Server.Restart() // on a port that it keeps
	outdated, retired := copyOf(t, company.Admin), company.Join()
	expectModel(t, retired, "first")
	old := backup(t, company)
	company.Push(rig.Settings("second")).OK()
	company.Push(rig.Settings("third")).OK()
	company.Ctl("devices", "retire", idOf(retired), "--yes").OK()
	expectModel(t, device, "third")

	for _, bad := range []string{"", "not a database", rig.ReadFile(t, old)[:9000]} {
		server(t, "restore", saved(t, bad), "--data", company.Server.Data).Expect(2, "nothing was changed")
	}
	server(t, "backup", filepath.Join(t.TempDir(), "x"), "--data", t.TempDir()).Expect(2, "no database")
	server(t, "restore", old, "--data", company.Server.Data).Expect(0, "before-restore")
	awaitServer(t, company, 1)
	device.Policyd("sync").Expect(2, "older than release 3")
	company.Ctl("status").Expect(0, "older than release 3")
	outdated.Push(rig.Settings("fourth")).Expect(0, "Published release 4") // by the device's word alone
	expectModel(t, device, "fourth")
	retired.Policyd("sync").Expect(2, "retired")
}

func TestTheLossOfTheWholeServer(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	stolen := company.Join()
	expectModel(t, stolen, "first")
	company.Ctl("keys", "rotate", "server", "--yes").OK()
	company.Ctl("devices", "revoke", idOf(stolen), "--yes").OK()
	company.Push(rig.Settings("second")).OK()
	device.Start()
	device.AwaitRelease(4)

	loseServer(t, company, "")
	company.Ctl("recover", "--yes").Expect(0, "add server key", "Published release 5", "Put back 4 earlier releases")
	company.Push(rig.Settings("third")).OK()
	device.AwaitRelease(6)
	stolen.Policyd("sync").Expect(2, "revoked")
	company.Ctl("devices", "--via", "receipt").Expect(0, idOf(device)[:12])
	company.Ctl("rollback", "1", "--yes", "--wait").Expect(0, "1 compliant")
	expectInstalled(t, device, "first")
	archive := filepath.Join(t.TempDir(), "evidence")
	company.Ctl("evidence", "export", archive).OK()
	company.Ctl("verify", archive).OK()

	loseServer(t, company, "")
	company.Push(rig.Settings("fourth")).Expect(0, "add server key", "Published release 8")
	device.AwaitRelease(8)
}

func TestALostAdminTokenAndLostKeys(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	lost, spare := tokenID(t, company.Admin, "admin"), filepath.Join(t.TempDir(), "root.json")
	testenv.Check(t, os.Rename(keysOf(t, company.Admin).file("root"), spare))

	successor := rig.NewAdmin(t) // the first admin's laptop is gone
	server(t, "admin-token", "--data", company.Server.Data).OK()
	successor.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile()).OK()
	successor.Ctl("tokens", "revoke", lost).OK()
	company.Ctl("status").Expect(2, "revoked")
	successor.Env = append(successor.Env, "POLICYCTL_KEY="+spare)
	successor.Ctl("keys", "rotate", "publisher", "--yes").Expect(0, "Published release 2")
	successor.Ctl("keys", "rotate", "root", "--yes").Expect(0, "move it out", "Published release 3")
	successor.Push(rig.Settings("second")).OK()
	expectModel(t, device, "second")
}

// publishAs publishes an edited copy of the newest release with an admin's keys.
func publishAs(t *testing.T, company *rig.Company, edit func(*bundle.Manifest)) error {
	session := must(admin.Login{Server: company.Server.URL, Token: company.Server.Token()}.Connect(admin.Home(copyOf(t, company.Admin).Home)))
	ask := func(bool) ([]byte, error) { return []byte(rig.Passphrase), nil }
	repo := must(session.Repository(t.Context()))
	draft := repo.Draft("")
	edit(draft)
	_, err := must(repo.Propose(t.Context(), draft, nil, nil, ask)).Submit(t.Context(), ask)
	return err
}

func TestAStolenPublisherKeyCannotUseUpTheNumbers(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	copyOf(t, company.Admin).Push(rig.Settings("unwanted")).OK()
	if err := publishAs(t, company, func(m *bundle.Manifest) { m.Version = 1 << 50 }); err == nil {
		t.Fatal("published above the ceiling")
	}
	bystander := company.Join()
	expectModel(t, bystander, "unwanted")
	testenv.Check(t, publishAs(t, company, func(m *bundle.Manifest) {
		m.Version, m.Revoked = 1_000_000, []bundle.DeviceID{bystander.Status().Device}
	}))
	expectModel(t, device, "unwanted")
	company.Push(rig.Settings("second"), "--overwrite").Expect(2, "outside the numbers")

	company.Ctl("keys", "rotate", "publisher", "--last-good", "1", "--yes").Expect(0, `"unwanted"`, "lift the signed revocation", "Published release 1000001")
	expectModel(t, device, "first")
	expectModel(t, bystander, "first")
	company.Ctl("rollback", "2", "--yes").Expect(2, "only retired keys vouch")
	company.Push(rig.Settings("second")).OK()
	expectModel(t, bystander, "second")
	company.Ctl("rollback", "--yes").OK()
	expectModel(t, device, "first")
}

func TestAStolenServerKeyForgesNoReceiptsOnceRotated(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	data := must(store.Open(t.Context(), backup(t, company)))
	defer data.Close()
	stolen, fleet := must(data.ServerKeys(t.Context()))[0], must(wire.ParseJoinToken(rig.ReadFile(t, company.JoinToken()))).Fleet
	returnOnOwnReceipt := func() error {
		c := caller{Identity: pull.Identity{Key: must(attest.NewKey()), Fleet: fleet, Group: bundle.DefaultGroup}}
		c.Receipt = must((&attest.Receipt{Fleet: fleet, Key: attest.PublicKeyOf(c.Key), Group: c.Group, Joined: time.Now()}).Sign(stolen))
		return must(pull.New(company.Server.URL, http.DefaultTransport, c.Identity)).Attest(t.Context(), c.report(c.id(), "m"))
	}
	testenv.Check(t, returnOnOwnReceipt())
	company.Ctl("devices", "--via", "receipt").Expect(0, "laptop")
	company.Ctl("devices", "revoke", "laptop", "--yes").OK()

	company.Ctl("keys", "rotate", "server", "--stolen", "--yes").Expect(0, "void the receipts")
	if err := returnOnOwnReceipt(); !problem.Is(err, wire.CodeUnauthorized) {
		t.Errorf("a receipt by the stolen key: %v", err)
	}
	archive := filepath.Join(t.TempDir(), "evidence")
	company.Ctl("evidence", "export", archive).OK()
	company.Ctl("verify", archive).OK()

	expectModel(t, device, "first") // and takes a new receipt
	loseServer(t, company, "")
	company.Ctl("recover", "--yes").OK()
	expectModel(t, device, "first")
}

func TestTheFleetMovesOnlyToAnAddressThatWorks(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	next := rig.StartServer(t, "")
	company.Ctl("move", "http://policy.example.com", "--yes").Expect(2, "use https")
	company.Ctl("move", next.URL, "--yes").Expect(0, "move devices")
	expectModel(t, device, "first")
	company.Push(rig.Settings("second")).OK()
	expectModel(t, device, "second")
	if at := device.Status().Server; at != company.Server.URL {
		t.Fatalf("moved to %s, which serves nothing", at)
	}

	next.Stop()
	server(t, "restore", backup(t, company), "--data", next.Data).OK()
	next.Restart()
	expectModel(t, device, "second")
	company.Ctl("login", next.URL, "--token-file", company.Server.TokenFile()).OK()
	company.Server.Stop()
	company.Push(rig.Settings("third")).OK()
	expectModel(t, device, "third")
	company.Ctl("status").Expect(0, "1 compliant")
}

func TestAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	company := rig.New(t)
	company.Push(rig.Settings("first")).OK()
	export := func(from *rig.Company) string {
		file := filepath.Join(t.TempDir(), "release.tar")
		from.Ctl("export", "release", file).OK()
		return file
	}
	first, token, device := export(company), company.JoinToken("--offline"), rig.NewDevice(t)
	other, _ := started(t)
	device.Policyd("apply", first).Expect(2, "--token-file")
	device.Policyd("apply", export(other), "--token-file", token).Expect(2, "not the one that the join token pins")
	device.Policyd("apply", first, "--token-file", token).Expect(0, "Protected by release 1")
	carryBack := func() {
		file := filepath.Join(t.TempDir(), "attestations.json")
		device.Policyd("export", file).OK()
		other.Ctl("devices", "import", file).Expect(2, "this fleet")
		company.Ctl("devices", "import", file, file).Expect(0, "Imported")
		company.Ctl("status").Expect(0, "1 device: 1 compliant")
	}
	carryBack()

	company.Ctl("keys", "rotate", "publisher", "--yes").OK()
	company.Push(rig.Settings("second")).OK()
	second := export(company)
	whole := rig.ReadFile(t, second)
	device.Policyd("apply", saved(t, whole[:len(whole)-1600])).Expect(2)
	altered := []byte(whole)
	altered[strings.LastIndex(whole, wire.PackEntry)+512+60] ^= 1 // past the tar header, within the first object
	device.Policyd("apply", saved(t, string(altered))).Expect(2, "not the one that was signed")
	device.Policyd("apply", token).Expect(2, "not a release file")
	device.Policyd("apply", export(other)).Expect(2, "not signed by enough trusted keys", "another fleet's")
	expectInstalled(t, device, "first")
	device.Policyd("apply", second).Expect(0, "Protected by release 3")
	device.Policyd("apply", first).Expect(2, "export release again")
	expectModel(t, device, "second")
	device.Policyd("doctor").Expect(0, "no server")
	carryBack()
	archive := filepath.Join(t.TempDir(), "evidence")
	company.Ctl("evidence", "export", archive).OK()
	company.Ctl("verify", archive).OK()
}

func TestAdminsAreWarnedOfExpiryAndRenewEndsThat(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	testenv.Check(t, publishAs(t, company, func(m *bundle.Manifest) { m.Created = m.Created.AddDate(0, -11, 0) }))
	company.Ctl("status").Expect(0, "the release's signature runs out", "policyctl renew")
	company.Ctl("renew", "--yes").Expect(0, "policy of release 1", "Published release 3")
	if warnings := company.Status().Warnings; len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestAFinishedRolloutSurvivesTheLossOfTheServer(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	device.Start()
	files := rig.Settings("second")
	files["policy.yaml"] = "rollout: {stages: [{percent: 100, soak: 0s}]}"
	company.Push(files, "--wait").Expect(0, "rolled out")
	loseServer(t, company, "")
	company.Ctl("recover").Expect(2, "not confirmed")
	company.Push(nil, "--now").Expect(0, "Published release 3")
	rig.Eventually(t, "the device to return", func() bool { return device.Status().Newest == 3 })
	expectInstalled(t, device, "second")
}
