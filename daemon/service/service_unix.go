//go:build unix

package service

import (
	"errors"
	"os"
	"syscall"

	manager "github.com/kardianos/service"
)

// Privileged reports whether this process runs as root, or as an elevated administrator.
func Privileged() bool { return os.Geteuid() == 0 }

func end(service manager.Service) error { return service.Stop() }

// register writes the service's definition, in place of any earlier one.
func register(service manager.Service, _ string) error {
	if _, err := service.Status(); !errors.Is(err, manager.ErrNotInstalled) {
		if err := service.Uninstall(); err != nil {
			return err
		}
	}
	defer syscall.Umask(syscall.Umask(0o022)) // launchd refuses a definition that others can write
	return service.Install()
}
