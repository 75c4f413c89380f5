package server

import (
	"encoding/json"
	"flag"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/rollout"
	"example.com/policyd/sync/wire"
)

var update = flag.Bool("update", false, "write docs/openapi.json")

// operation describes a route. A body is a value of its JSON's type, a media type, or nil for none.
type operation struct {
	summary string
	query   string
	in, out any
}

type media string

const (
	binary media = "application/octet-stream"
	text   media = "text/plain"
)

var operations = map[string]operation{
	"GET /healthz":                  {"Check that the server answers and its database takes writes", "", nil, text},
	"GET /metrics":                  {"Prometheus metrics", "", nil, text},
	"GET /v1/server":                {"The server's version and keys, and who the caller is", "", nil, api.Server{}},
	"POST /v1/server/keys":          {"Make a server key, for a new root to name", "", nil, attest.PublicKey{}},
	"GET /v1/roots":                 {"Every trust root, oldest first", "", nil, [][]byte{}},
	"GET /v1/releases":              {"Releases, newest first", "before limit", nil, []api.Release{}},
	"GET /v1/releases/{version}":    {"One release", "", nil, api.Release{}},
	"POST /v1/releases":             {"Publish a signed release", "", api.Publication{}, api.Release{}},
	"POST /v1/releases/past":        {"Put back a past release that a restore lost", "", api.PastRelease{}, struct{}{}},
	"POST /v1/objects/missing":      {"Which of some objects the server lacks", "", wire.Objects{}, wire.Objects{}},
	"POST /v1/objects":              {"Upload a pack of objects, before the bundle that names them", "", binary, nil},
	"POST /v1/repo/objects":         {"A pack of those of some objects that the server has", "", wire.Objects{}, binary},
	"PUT /v1/bundles/{digest}":      {"Upload a bundle file, before the release that names it", "", binary, nil},
	"GET /v1/proposal":              {"The release that waits for approval", "", nil, api.Proposal{}},
	"PUT /v1/proposal":              {"Propose a release, or add signatures to one", "", api.Proposal{}, struct{}{}},
	"DELETE /v1/proposal":           {"Withdraw the proposal", "", nil, struct{}{}},
	"GET /v1/rollout":               {"The newest release's rollout, or null", "", nil, &rollout.Status{}},
	"POST /v1/rollout/{action}":     {"Pause, resume, halt or excuse the rollout", "policy signature", nil, &rollout.Status{}},
	"GET /v1/status":                {"The fleet in figures, or those of one group or state", "state group", nil, api.Status{}},
	"GET /v1/devices":               {"Search the devices; those that need attention come first", "q state group os standing agent client ungoverned offset limit", nil, api.Devices{}},
	"GET /v1/devices/files":         {"The policy files on devices that policyd did not install", "", nil, []api.ForeignFile{}},
	"POST /v1/devices/standing":     {"Revoke, retire or reinstate devices", "", api.StandingChange{}, []bundle.DeviceID{}},
	"POST /v1/devices/import":       {"Store attestations that were carried as a file", "", wire.AttestationFile{}, nil},
	"GET /v1/enrolled/{via}":        {"The devices that came by a join token's id, by receipt or by file", "", nil, api.Devices{}},
	"GET /v1/groups/{name}":         {"The active devices that joined a group", "", nil, []bundle.DeviceID{}},
	"GET /v1/tokens":                {"API tokens and join tokens", "", nil, []api.Token{}},
	"POST /v1/tokens":               {"Make a token; its secret is shown once", "", api.Token{}, api.NewToken{}},
	"DELETE /v1/tokens/{id}":        {"Revoke a token", "", nil, api.Token{}},
	"POST /v1/tokens/confirm":       {"Put the tokens from before a restore back in force, on a signed order", "signature", nil, api.Restore{}},
	"GET /v1/audit":                 {"Admins' actions, newest first", "limit", nil, []api.AuditEntry{}},
	"GET /v1/evidence":              {"Stream what a report needs", "at from to version", nil, binary},
	"GET /v1/evidence/archive":      {"Stream an evidence archive, to be sealed", "at from to version", nil, binary},
	"GET /v1/inventories":           {"The stored device lists", "", nil, []inventory.Info{}},
	"POST /v1/inventories":          {"Store a device list", "", inventory.List{}, inventory.Info{}},
	"DELETE /v1/inventories/{date}": {"Remove a device list", "", nil, nil},
	"GET /v1/repo/{name...}":        {"A file of the TUF repository", "", nil, binary},
	"POST /v1/device/join":          {"Enrol the key that signs the request", "", wire.Join{}, wire.Joined{}},
	"POST /v1/device/return":        {"Show a receipt to a server that has forgotten the device", "", wire.Return{}, nil},
	"POST /v1/device/poll":          {"Wait for a change: a tar file of repository files, or nothing. With a report, status 200 says at once that it is stored", "", wire.Poll{}, media("application/x-tar")},
	"POST /v1/device/events":        {"Store events durably, each once", "", wire.Events{}, wire.EventsStored{}},
	"POST /v1/events/search":        {"One page of events, with the coverage on the first", "", api.EventQuery{}, api.EventPage{}},
	"POST /v1/events/summary":       {"The use of each rule or MCP server over a period", "", api.SummaryQuery{}, api.EventSummary{}},
	"POST /v1/events/erase":         {"Erase a user's events, or one event", "", api.Erasure{}, api.Erased{}},
	"POST /v1/device/attestations":  {"Store attestations durably", "", wire.Attestations{}, nil},
}

type jsonObject = map[string]any

// schemas gathers the named types of an OpenAPI document.
type schemas jsonschema.Definitions

func (all schemas) content(body any) jsonObject {
	if name, ok := body.(media); ok {
		return jsonObject{string(name): jsonObject{}}
	}
	reflector := jsonschema.Reflector{Anonymous: true, Namer: func(t reflect.Type) string {
		if t.Kind() != reflect.Struct || t.Name() == "" {
			return ""
		}
		return path.Base(t.PkgPath()) + "." + t.Name()
	}}
	schema := reflector.Reflect(body)
	for name, definition := range schema.Definitions {
		all[name] = definition
	}
	if schema.Version, schema.Definitions = "", nil; reflect.TypeOf(body).Kind() == reflect.Pointer {
		schema = &jsonschema.Schema{OneOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	}
	return jsonObject{"application/json": jsonObject{"schema": schema}}
}

var wildcard = regexp.MustCompile(`\{(\w+)`)

func (all schemas) describe(r route, op operation) jsonObject {
	token, signed := jsonObject{"token": []api.Role{r.role}}, jsonObject{"device": []string{}}
	security, parameters := []jsonObject{token}, []jsonObject{}
	switch r.role {
	case deviceOrAuditor:
		security = []jsonObject{{"token": []api.Role{api.Auditor}}, signed}
	case device:
		security = []jsonObject{signed}
	case anyone:
		security = []jsonObject{}
	}
	for _, match := range wildcard.FindAllStringSubmatch(r.pattern, -1) {
		parameters = append(parameters, jsonObject{"name": match[1], "in": "path", "required": true, "schema": jsonObject{"type": "string"}})
	}
	for name := range strings.FieldsSeq(op.query) {
		parameters = append(parameters, jsonObject{"name": name, "in": "query", "schema": jsonObject{"type": "string"}})
	}
	responses := jsonObject{"default": jsonObject{"$ref": "#/components/responses/problem"}}
	if op.out == nil {
		responses["204"] = jsonObject{"description": "Done"}
	} else {
		responses["200"] = jsonObject{"description": "Done", "content": all.content(op.out)}
	}
	described := jsonObject{"summary": op.summary, "security": security, "parameters": parameters, "responses": responses}
	if op.in != nil {
		described["requestBody"] = jsonObject{"required": true, "content": all.content(op.in)}
	}
	return described
}

// The end-to-end tests check real replies against the same document.
func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	paths, named := map[string]jsonObject{}, schemas{}
	routes := newServer(nil, Options{}).routes()
	for _, r := range routes {
		op, ok := operations[r.pattern]
		if !ok {
			t.Fatalf("%s has no row in operations", r.pattern)
		}
		method, address, _ := strings.Cut(strings.ReplaceAll(r.pattern, "...", ""), " ")
		if paths[address] == nil {
			paths[address] = jsonObject{}
		}
		paths[address][strings.ToLower(method)] = named.describe(r, op)
	}
	if len(routes) != len(operations) {
		t.Fatal("operations describes a route that the server lacks")
	}
	document, err := json.MarshalIndent(jsonObject{
		"openapi": "3.1.0", "info": jsonObject{"title": "policy-server", "version": "1"}, "paths": paths,
		"components": jsonObject{
			"schemas":   named,
			"responses": jsonObject{"problem": jsonObject{"description": "Refused; 429 and 503 carry Retry-After", "content": named.content(problem.Summary{})}},
			"securitySchemes": jsonObject{
				"token":  jsonObject{"type": "http", "scheme": "bearer", "description": "An API token with at least the role given: auditor, publisher, admin"},
				"device": jsonObject{"type": "http", "scheme": strings.TrimSpace(wire.ProofScheme), "description": "A device's signature over the request"},
			},
		},
	}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	const file = "../docs/openapi.json"
	want := strings.ReplaceAll(string(document), "#/$defs/", "#/components/schemas/") + "\n"
	if *update {
		_ = os.WriteFile(file, []byte(want), 0o644) // the comparison below notices
	}
	if have, _ := os.ReadFile(file); string(have) != want {
		t.Errorf("%s is out of date: run go test ./server -run OpenAPI -update", file)
	}
}
