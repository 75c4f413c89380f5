// Package service runs policyd under systemd, launchd or the Windows service manager, and installs it there.
package service

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	manager "github.com/kardianos/service"

	"example.com/policyd/daemon/config"
	"example.com/policyd/daemon/service/definition"
	"example.com/policyd/internal/version"
	"example.com/policyd/platform"
)

// stopTimeout is below the 20 seconds after which each service manager ends the process.
const stopTimeout = 15 * time.Second

// Body is the service's work. It returns once ctx ends.
type Body func(ctx context.Context, layout platform.Layout, log *slog.Logger) error

// Run runs body until ctx ends or the service manager says stop. The manager hears "running"
// before anything is read. If body ends by itself Run fails, so that the manager restarts it.
func Run(ctx context.Context, layout platform.Layout, body Body) error {
	p := &program{layout: layout, body: body, done: make(chan struct{}), failed: make(chan error, 2)}
	if manager.Interactive() {
		_ = p.Start(nil)
		select {
		case err := <-p.failed:
			return err
		case <-ctx.Done():
			return p.Stop(nil)
		}
	}
	service, err := manager.New(p, &manager.Config{
		Name:   definition.Name,
		Option: manager.KeyValue{"RunWait": func() { <-ctx.Done() }},
	})
	if err != nil {
		return err
	}
	go func() { p.failed <- service.Run() }()
	return <-p.failed
}

type program struct {
	layout platform.Layout
	body   Body
	cancel context.CancelFunc
	done   chan struct{}
	failed chan error
}

func (p *program) Start(manager.Service) error {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	announceReady()
	go func() {
		defer close(p.done)
		if err := p.work(ctx); err != nil {
			p.failed <- err
		}
	}()
	return nil
}

func (p *program) work(ctx context.Context) error {
	var level slog.LevelVar
	options := &slog.HandlerOptions{Level: &level}
	handler := serviceLog(p.layout, options)
	if handler == nil {
		handler = slog.NewTextHandler(os.Stderr, options)
	}
	log := slog.New(handler)
	settings, _ := config.Load(p.layout) // the body reports its faults
	level.Set(settings.LogLevel)

	log.Info("started", "version", version.String())
	err := p.body(ctx, p.layout, log)
	if ctx.Err() != nil {
		log.Info("stopped")
		return nil //nolint:nilerr // a stop that was asked for is no failure
	}
	if err == nil {
		err = errors.New("the service ended unasked")
	}
	log.Error("stopped", "error", err)
	return err
}

func (p *program) Stop(manager.Service) error {
	p.cancel()
	select {
	case <-p.done:
		return nil
	case <-time.After(stopTimeout):
		return errors.New("the service did not stop in time")
	}
}
