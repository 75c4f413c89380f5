package policy

import "example.com/policyd/internal/finding"

// Finding codes for what hooks run.
const (
	CodeMissingScript    finding.Code = "missing-script"
	CodeRelativePath     finding.Code = "relative-path"
	CodeUnsetVariable    finding.Code = "unset-variable"
	CodeCannotRun        finding.Code = "cannot-run"
	CodeBlocksEveryCall  finding.Code = "blocks-every-call"
	CodeUserPath         finding.Code = "user-path"
	CodeRepositoryCode   finding.Code = "repository-code"
	CodePOSIXOnly        finding.Code = "posix-only"
	CodeMissingSystem    finding.Code = "missing-system"
	CodeExecutionPolicy  finding.Code = "execution-policy"
	CodePrintsAllow      finding.Code = "prints-allow"
	CodeWrappedDecision  finding.Code = "wrapped-decision"
	CodeRewritable       finding.Code = "rewritable"
	CodeNeedsPwsh        finding.Code = "needs-pwsh"
	CodeToken            finding.Code = "token"
	CodeSecret           finding.Code = "secret"
	CodeScriptsPolicyDir finding.Code = "policy-dir-in-script"
)

// CodeUngoverned is the finding code of a file for a client that the policy does not list.
const CodeUngoverned finding.Code = "ungoverned-client"

// Finding codes for groups, exceptions and rollouts.
const (
	CodeUnknownGroup        finding.Code = "unknown-group"
	CodeSimilarGroup        finding.Code = "similar-group"
	CodeListReplaced        finding.Code = "list-replaced"
	CodeAmbiguousAssignment finding.Code = "ambiguous-assignment"
	CodeBadException        finding.Code = "bad-exception"
	CodeExceptionEnded      finding.Code = "exception-ended"
	CodeBadStage            finding.Code = "bad-stage"
)
