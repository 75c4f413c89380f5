package client

import "strings"

// The slots.
const (
	CopilotHooks    Slot = "copilot/hooks"
	CopilotSettings Slot = "copilot/settings"

	ClaudeSettings    Slot = "claude/settings"
	CodexRequirements Slot = "codex/requirements"
	GeminiSettings    Slot = "gemini/settings"
	GeminiPolicies    Slot = "gemini/policies"
	CursorHooks       Slot = "cursor/hooks"
)

const copilotSettingsKey = `SOFTWARE\Policies\GitHubCopilot`

// copilotValues is what Copilot CLI 1.0.102 reads.
var copilotValues = Values{
	Text: strings.Fields(`model autoTier fusionTier permissions.defaultMode permissions.disableBypassPermissionsMode
		policyHelper.path policyHelperFailureMode remoteControl.mode sandbox.learningMode sandbox.userPolicy.network.proxy.url
		telemetry.endpoint telemetry.filePath telemetry.protocol telemetry.serviceName`),
	Booleans: strings.Fields(`allowManagedHooksOnly allowManagedMcpServersOnly forceRemoteSettingsRefresh
		permissions.disableAssistedPermissionsMode requireBase64ImageAttachments
		sandbox.addCurrentWorkingDirectory sandbox.allowBypass sandbox.allowDevToolAccess sandbox.auth.gh sandbox.auth.git sandbox.enabled
		sandbox.failIfUnavailable sandbox.sandboxLspServers sandbox.sandboxMcpServers sandbox.userPolicy.network.allowLocalNetwork
		sandbox.userPolicy.network.allowOutbound sandbox.userPolicy.seatbelt.keychainAccess
		telemetry.capture.identity telemetry.capture.policyDetail telemetry.capture.prompts telemetry.capture.responses
		telemetry.capture.toolArguments telemetry.capture.toolOutput telemetry.captureContent telemetry.enabled telemetry.lockCaptureContent`),
	Lists: strings.Fields(`allowedMcpServers deniedMcpServers forceLoginOrgs permissions.allow permissions.ask permissions.deny
		policyHelper.args remoteControl.githubDotComOrganizations remoteControl.githubEnterpriseCloudDomains strictKnownMarketplaces
		sandbox.userPolicy.filesystem.deniedPaths sandbox.userPolicy.filesystem.readonlyPaths sandbox.userPolicy.filesystem.readwritePaths`),
	Objects: strings.Fields(`enabledPlugins extraKnownMarketplaces features telemetry.headers telemetry.resourceAttributes`),
	JSON: strings.Fields(`permissions.limitTo policyHelper.timeoutMs sandbox.userPolicy.network.allowedHosts
		sandbox.userPolicy.network.blockedHosts strictPluginOnlyCustomization telemetry.headersProvider`),
	Lenient: strings.Fields(`allowManagedHooksOnly allowManagedMcpServersOnly sandbox.learningMode`),
}

var geminiFolder = PerOS{Linux: "/etc/gemini-cli", MacOS: "/Library/Application Support/GeminiCli", Windows: `C:\ProgramData\gemini-cli`}

// Table lists the clients that a policy can govern.
var Table = []Client{{
	Name: "copilot", Title: "Copilot", Programs: []string{"copilot"}, UserFolders: []string{".copilot"},
	Strength: Enforced, Default: true, CanAsk: true, Protocol: CopilotProtocol,
	Slots: []Spec{{
		Slot: CopilotHooks, Kind: "hooks", Level: 1,
		// Copilot reads C:\ProgramData even where Windows keeps that folder elsewhere.
		Folder: PerOS{Linux: "/etc/github-copilot", MacOS: "/etc/github-copilot", Windows: `C:\ProgramData\GitHub\Copilot`},
		// The name sorts early, because another hook's "ask" would end the chain before our "deny".
		File: "policy.d/00-policyd.json", DropIn: true, RunsHooks: true,
		Syntax: JSON, MaxSize: 64 << 10,
		Registry: RegistryForm{Key: `SOFTWARE\Policies\GitHub\Copilot\00-policyd`, Value: "Policy"},
	}, {
		Slot: CopilotSettings, Kind: "settings", Level: 1,
		Folder: PerOS{Linux: "/etc/github-copilot", MacOS: "/Library/Application Support/GitHubCopilot", Windows: `%ProgramFiles%\GitHubCopilot`},
		File:   "managed-settings.json",
		Syntax: JSON, MaxSize: 64 << 10,
		Values:      copilotValues,
		Registry:    RegistryForm{Key: copilotSettingsKey, Switches: []string{"permissions.allow", "enabledPlugins", "*.enabled"}},
		OutrankedBy: Sources{RegistryKey: copilotSettingsKey, Preferences: "com.github.copilot"},

		RejectionStopsWork: true,
	}},
}, {
	Name: "claude", Title: "Claude Code", Programs: []string{"claude"}, UserFolders: []string{".claude"},
	Strength: Enforced, CanAsk: true, Protocol: claudeProtocol,
	Slots: []Spec{{
		Slot: ClaudeSettings, Kind: string(ClaudeSettings), Level: 2,
		Folder: PerOS{Linux: "/etc/claude-code", MacOS: "/Library/Application Support/ClaudeCode", Windows: `%ProgramFiles%\ClaudeCode`},
		File:   "managed-settings.d/50-policyd.json", DropIn: true, RunsHooks: true,
		Syntax:      JSON,
		OutrankedBy: Sources{RegistryKey: `SOFTWARE\Policies\ClaudeCode`, Preferences: "com.anthropic.claudecode"},
		Neighbours: Neighbours{
			Files: []string{"managed-settings.json"}, Harmless: []string{"managed-mcp.json"}, Replaceable: []string{"managed-settings.json"},
			Tolerates:   Tolerance{BOM: true, UTF16: true, Empty: true, Unreadable: true},
			OffSwitches: []string{"disableAllHooks"},
			Hooks: HookEntries{
				Events: []string{"PreToolUse", "PermissionRequest"}, Strict: true,
				Types:   map[string][]string{"command": {"command"}, "http": {"url"}, "prompt": {"prompt"}, "agent": {"prompt"}, "mcp_tool": {"server", "tool"}},
				Choices: map[string][]string{"shell": {"bash", "powershell"}, "onFailure": {"block", "continue"}},
			},
		},
	}},
}, {
	Name: "codex", Title: "Codex CLI", Programs: []string{"codex"}, UserFolders: []string{".codex"},
	Strength: EnforcedWithGaps, Protocol: codexProtocol,
	Slots: []Spec{{
		Slot: CodexRequirements, Kind: string(CodexRequirements), Level: 2,
		Folder: PerOS{Linux: "/etc/codex", MacOS: "/etc/codex", Windows: `%ProgramData%\OpenAI\Codex`},
		File:   "requirements.toml", RunsHooks: true,
		Syntax:      TOML,
		Values:      Values{Text: []string{"requirements_toml_base64"}},
		OutrankedBy: Sources{Preferences: "com.openai.codex"},
		Neighbours: Neighbours{
			Files: []string{"config.toml", "managed_config.toml"}, Harmless: []string{"hooks.json"}, Replaceable: []string{"hooks.json"},
			Tolerates: Tolerance{BOM: true, Empty: true},
			Hooks: HookEntries{
				Events: []string{"PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"},
				Types:  map[string][]string{"command": {"command"}, "prompt": nil, "agent": nil, "mcp_tool": {"server", "tool"}},
			},
		},
	}},
}, {
	// A session of Antigravity also makes ~/.gemini, so only what Gemini CLI keeps there counts.
	Name: "gemini", Title: "Gemini CLI", Programs: []string{"gemini"}, UserFolders: []string{".gemini/tmp", ".gemini/settings.json"},
	Strength: Advisory, Protocol: geminiProtocol,
	Slots: []Spec{{
		Slot: GeminiSettings, Kind: string(GeminiSettings), Level: 2,
		Folder: geminiFolder, File: "settings.json", RunsHooks: true, Syntax: JSON,
		Neighbours: Neighbours{
			Files: []string{"system-defaults.json"}, Tolerates: Tolerance{JSONComments: true},
			DisabledHooks: []string{"hooksConfig", "disabled"},
		},
	}, {
		Slot: GeminiPolicies, Kind: string(GeminiPolicies), Level: 2,
		Folder: geminiFolder, File: "policies/50-policyd.toml", DropIn: true, CopiesRules: true, Syntax: TOML,
	}},
}, {
	Name: "cursor", Title: "Cursor", Programs: []string{"cursor", "cursor-agent"}, UserFolders: []string{".cursor"},
	Applications: PerOS{Linux: "/usr/share/cursor", MacOS: "/Applications/Cursor.app", Windows: `%ProgramFiles%\cursor`},
	Strength:     Advisory, Protocol: cursorProtocol,
	Slots: []Spec{{
		Slot: CursorHooks, Kind: string(CursorHooks), Level: 2,
		Folder: PerOS{Linux: "/etc/cursor", MacOS: "/Library/Application Support/Cursor", Windows: `C:\ProgramData\Cursor`},
		File:   "hooks.json", RunsHooks: true, Syntax: JSON,
	}},
}}
