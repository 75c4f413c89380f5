package service

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	manager "github.com/kardianos/service"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"

	"example.com/policyd/daemon/service/definition"
	"example.com/policyd/platform"
)

// The library reports "running" as soon as Start returns.
func announceReady() {}

// serviceLog writes to the Application event log under the service manager.
func serviceLog(layout platform.Layout, options *slog.HandlerOptions) slog.Handler {
	if manager.Interactive() {
		return nil
	}
	if layout.Prepare() == nil {
		keepCrashes(layout)
	}
	events, err := eventlog.Open(definition.Name)
	if err != nil {
		return nil
	}
	return levelSink(func(level slog.Level, message string) error {
		switch {
		case level >= slog.LevelError:
			return events.Error(3, message)
		case level >= slog.LevelWarn:
			return events.Warning(2, message)
		}
		return events.Info(1, message)
	}).handler(options)
}

func describe(*manager.Config) error { return nil }

// Privileged reports whether this process runs as root, or as an elevated administrator.
func Privileged() bool { return windows.GetCurrentProcessToken().IsElevated() }

// register creates the service, or updates the one that the MSI made: Windows deletes a service
// only once every handle to it is closed, so it cannot be replaced.
func register(service manager.Service, executable string) error {
	if _, err := service.Status(); errors.Is(err, manager.ErrNotInstalled) {
		if err := service.Install(); err != nil {
			return err
		}
	}
	err := eventlog.InstallAsEventCreate(definition.Name, eventlog.Error|eventlog.Warning|eventlog.Info)
	if err != nil && !strings.Contains(err.Error(), "already exists") {
		return err
	}
	return withService(func(installed *mgr.Service) error { return configure(installed, executable) })
}

// end stops the service and waits for its process, which outlives the report that it has stopped.
func end(service manager.Service) error {
	return withService(func(installed *mgr.Service) error {
		status, err := installed.Query()
		if err != nil {
			return err
		}
		process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, status.ProcessId)
		if err != nil {
			return service.Stop()
		}
		defer windows.CloseHandle(process) //nolint:errcheck // only waited on
		if err = service.Stop(); err == nil {
			_, err = windows.WaitForSingleObject(process, uint32(stopTimeout.Milliseconds()))
		}
		return err
	})
}

func withService(use func(*mgr.Service) error) error {
	connection, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer connection.Disconnect() //nolint:errcheck // nothing is left to flush
	installed, err := connection.OpenService(definition.Name)
	if err != nil {
		return err
	}
	defer installed.Close()
	return use(installed)
}

// configure asks for a restart after a crash, which is how Run's failures look: it exits without reporting a stop.
func configure(installed *mgr.Service, executable string) error {
	const keep = windows.SERVICE_NO_CHANGE
	command := windows.StringToUTF16Ptr(`"` + executable + `" ` + definition.Argument)
	restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: definition.RestartDelay}} // the last action repeats without end
	return errors.Join(
		windows.ChangeServiceConfig(installed.Handle, keep, mgr.StartAutomatic, keep, command, nil, nil, nil, nil, nil, nil),
		installed.SetRecoveryActions(restart, uint32(24*time.Hour/time.Second)),
	)
}
