// Command macos stands in for Apple's lipo and productbuild, so that a release builds on Linux.
//
//	macos universal OUT THIN...
//	macos pkg [flags] OUT
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	macholibre "github.com/anchore/go-macholibre"
	"github.com/deploymenttheory/go-macos-pkg/pkg/flatpkg"
	"github.com/deploymenttheory/go-macos-pkg/pkg/pkgsign"
	"github.com/deploymenttheory/go-macos-pkg/pkg/xar"
)

// minimumOS is the oldest macOS that Go's programs run on.
const minimumOS = "12.0"

func main() {
	err := errors.New("usage: macos universal OUT THIN... | macos pkg [flags] OUT")
	switch args := os.Args[1:]; {
	case len(args) > 2 && args[0] == "universal":
		err = macholibre.Package(args[1], args[2:]...)
	case len(args) > 1 && args[0] == "pkg":
		err = pkg(args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "macos:", err)
		os.Exit(2)
	}
}

func pkg(args []string) error {
	flags := flag.NewFlagSet("pkg", flag.ExitOnError)
	var (
		work      = flags.String("work", "", "the `folder` that holds root/ and scripts/")
		id        = flags.String("id", "", "the package's identifier")
		version   = flags.String("version", "", "the package's version")
		epoch     = flags.Int64("epoch", 0, "every file's time, in Unix `seconds`")
		p12       = flags.String("p12", "", "sign with this PKCS #12 `file`, whose password is in $P12_PASSWORD")
		timestamp = flags.String("timestamp", "", "the `URL` of a timestamp server")
	)
	_ = flags.Parse(args)
	signer, err := loadSigner(*p12, *timestamp)
	if err != nil {
		return err
	}
	component, overwrite := filepath.Join(*work, "policyd.pkg"), false
	err = create(component, func(w io.Writer) error {
		_, err := flatpkg.BuildComponent(flatpkg.ComponentOptions{
			Root: filepath.Join(*work, "root"), Scripts: filepath.Join(*work, "scripts"),
			Identifier: *id, Version: *version, MinOSVersion: minimumOS, Epoch: time.Unix(*epoch, 0), TempDir: *work,
			OverwritePermissions: &overwrite, // the system's own folders keep their modes
			ExcludeXattr:         func(string) bool { return true },
		}, w)
		return err
	})
	if err != nil {
		return err
	}
	return create(flags.Arg(0), func(w io.Writer) error {
		_, err := flatpkg.BuildProduct(flatpkg.ProductOptions{
			Packages: []string{component}, Title: "policyd", HostArchitectures: []string{"arm64", "x86_64"}, MinOSVersion: minimumOS,
			ProductID: *id, ProductVersion: *version, Epoch: time.Unix(*epoch, 0), TempDir: *work, Signer: signer,
		}, w)
		return err
	})
}

func loadSigner(p12, timestamp string) (xar.Signer, error) {
	if p12 == "" {
		return nil, nil
	}
	data, err := os.ReadFile(p12)
	if err != nil {
		return nil, err
	}
	identity, err := pkgsign.LoadP12(data, os.Getenv("P12_PASSWORD"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p12, err)
	}
	var options pkgsign.SignOptions
	if timestamp != "" {
		options.Timestamper = pkgsign.NewHTTPTimestamper(timestamp)
	}
	return pkgsign.NewSigner(identity, options)
}

func create(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
