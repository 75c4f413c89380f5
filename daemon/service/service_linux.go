package service

import (
	"fmt"
	"log/slog"
	"os"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/journal"
	manager "github.com/kardianos/service"

	"example.com/policyd/daemon/service/definition"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

func announceReady() { _, _ = systemd.SdNotify(true, systemd.SdNotifyReady) }

// serviceLog marks each line with its priority if stderr is the journal.
func serviceLog(_ platform.Layout, options *slog.HandlerOptions) slog.Handler {
	if connected, _ := journal.StderrIsJournalStream(); !connected {
		return nil
	}
	return levelSink(func(level slog.Level, message string) error {
		_, err := fmt.Fprintf(os.Stderr, "<%d>%s\n", priority(level), message)
		return err
	}).handler(options)
}

func priority(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	case level >= slog.LevelInfo:
		return journal.PriInfo
	}
	return journal.PriDebug
}

func describe(c *manager.Config) error {
	if _, err := os.Stat(definition.PackagedUnit); err == nil {
		return problem.New("service", "use systemctl to start or stop it, and the package manager to remove it", "the policyd package manages this service")
	}
	if manager.Platform() != "linux-systemd" {
		return problem.New("service", `have your init system start "policyd run" as root; in WSL, set systemd=true under [boot] in /etc/wsl.conf`, "this machine does not run systemd")
	}
	c.Option["SystemdScript"] = definition.Systemd(c.Executable)
	return nil
}
