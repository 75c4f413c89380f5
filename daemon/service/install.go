package service

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	manager "github.com/kardianos/service"

	"example.com/policyd/daemon/service/definition"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Install makes the running executable a service that starts at boot, and starts it.
// It can be run again, to repair or to move the service.
func Install(layout platform.Layout) error {
	service, executable, err := open(layout)
	if err != nil {
		return err
	}
	if err := checkLocation(layout, executable); err != nil {
		return err
	}
	if err := stop(service); err != nil {
		return err
	}
	if err := register(service, executable); err != nil {
		return fmt.Errorf("installing the service: %w", err)
	}
	if err := service.Start(); err != nil {
		return fmt.Errorf("starting the service: %w", err)
	}
	return nil
}

// Stop ends the service's process, so that its program can be replaced.
func Stop(layout platform.Layout) error {
	service, _, err := open(layout)
	if err != nil {
		return err
	}
	return stop(service)
}

// Uninstall stops and removes the service, if there is one. Policy stays in force.
func Uninstall(layout platform.Layout) error {
	service, _, err := open(layout)
	if err != nil {
		return err
	}
	if _, err := service.Status(); errors.Is(err, manager.ErrNotInstalled) {
		return nil
	}
	if err := stop(service); err != nil {
		return err
	}
	return service.Uninstall()
}

func open(layout platform.Layout) (service manager.Service, executable string, err error) {
	if layout.Root != "" {
		return nil, "", problem.New("usage", `leave out --root, or use "policyd --root DIR run"`, "a service belongs to the real machine")
	}
	if !Privileged() {
		return nil, "", problem.New("service", "run this as root or as an administrator", "changing a service needs privileges")
	}
	if executable, err = os.Executable(); err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return nil, "", err
	}
	c := &manager.Config{
		Name: definition.Name, DisplayName: definition.DisplayName, Description: definition.Description,
		Executable: executable, Arguments: []string{definition.Argument}, Option: manager.KeyValue{},
	}
	if err := describe(c); err != nil {
		return nil, "", err
	}
	service, err = manager.New(new(program), c)
	return service, executable, err
}

func stop(service manager.Service) error {
	if status, _ := service.Status(); status != manager.StatusRunning {
		return nil
	}
	if err := end(service); err != nil {
		return fmt.Errorf("stopping the service: %w", err)
	}
	return nil
}

// checkLocation refuses programs that a user could replace: the service would run them as root.
func checkLocation(layout platform.Layout, executable string) error {
	const remedy = "copy policyd and policy-guard to a folder that only administrators can change, such as /usr/local/sbin or Program Files, and run it from there"
	if strings.ContainsAny(filepath.ToSlash(executable), `"'\{`) || strings.ContainsFunc(executable, unicode.IsControl) {
		return problem.New("unsafe-location", remedy, "%q has a character that a service's definition cannot hold", executable)
	}
	guard := filepath.Join(filepath.Dir(executable), platform.GuardName)
	for _, path := range []string{executable, guard} {
		if err := layout.CheckLocation(path); err != nil {
			return problem.New("unsafe-location", remedy, "will not install the service from here: %w", err)
		}
	}
	return nil
}
