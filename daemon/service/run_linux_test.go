package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"example.com/policyd/platform"
)

func newLayout(t *testing.T) platform.Layout {
	layout, err := platform.NewLayout(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestReadyWhileTheWorkIsStuckAndStopsCleanly(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "n")
	systemd, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", socket)

	ctx, stop := context.WithCancel(t.Context())
	heard, finished := make([]byte, 7), false
	go func() {
		_ = systemd.SetDeadline(time.Now().Add(time.Minute))
		_, _, _ = systemd.ReadFrom(heard)
		stop()
	}()
	err = Run(ctx, newLayout(t), func(ctx context.Context, _ platform.Layout, _ *slog.Logger) error {
		<-ctx.Done()
		finished = true
		return ctx.Err()
	})
	if err != nil || !finished || string(heard) != "READY=1" {
		t.Errorf("error %v, finished %v, systemd heard %q", err, finished, heard)
	}
}

func TestWorkThatEndsFailsTheService(t *testing.T) {
	for _, result := range []error{nil, errors.New("broken")} {
		if Run(t.Context(), newLayout(t), func(context.Context, platform.Layout, *slog.Logger) error { return result }) == nil {
			t.Errorf("after %v the service manager would not restart it", result)
		}
	}
}

func TestEachRecordIsOneLineWithItsPriority(t *testing.T) {
	var got []string
	log := slog.New(levelSink(func(level slog.Level, message string) error {
		got = append(got, fmt.Sprintf("<%d>%s", priority(level), message))
		return nil
	}).handler(&slog.HandlerOptions{Level: slog.LevelInfo}))
	log.Debug("hidden")
	log.Info("joined", "group", "a\n<0>b")
	log.Error("failed")
	if want := []string{`<6>msg=joined group="a\n<0>b"`, "<3>msg=failed"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
