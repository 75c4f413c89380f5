package platform

import (
	"os"
	"path/filepath"
)

// GuardName is the file name of policy-guard.
const GuardName = "policy-guard" + ProgramSuffix

// ShippedGuard returns where the policy-guard that came with this program is: in the same folder, past any link.
func ShippedGuard() string {
	executable, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(executable); err == nil {
		executable = resolved
	}
	return filepath.Join(filepath.Dir(executable), GuardName)
}
