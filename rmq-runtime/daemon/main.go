// Package daemon is what the main functions share: settings, signals, exit codes, and running
// a process's parts beside its ops server.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/version"
)

// Exit codes. An error that implements kong.ExitCoder chooses its own.
const (
	ExitOK      = 0
	ExitFailure = 1
	ExitUsage   = 2
)

// memoryLimit makes Go collect garbage sooner when a flood of large bodies has filled every buffer.
// The heap would otherwise grow to twice their size.
const memoryLimit = 300 << 20

// Version adds --version to the struct that embeds it.
type Version struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// VersionCommand prints what --version does.
type VersionCommand struct{}

// Run prints the version.
func (VersionCommand) Run(ctx *kong.Context) error {
	_, err := fmt.Fprintln(ctx.Stdout, ctx.Model.Vars()["version"])
	return err
}

// Main parses the settings into grammar, calls the chosen command's Run method, and exits.
// Run may take a context.Context, which ends at the first SIGINT or SIGTERM. A second signal
// ends the process at once.
func Main(name, description string, grammar any, options ...kong.Option) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, name, grammar, os.Args[1:], os.Stderr, append(options, kong.Description(description))))
}

func execute(ctx context.Context, name string, grammar any, args []string, stderr io.Writer, options []kong.Option) int {
	command, err := settings.Parse(grammar, args, append([]kong.Option{
		kong.Name(name),
		kong.Vars{"version": name + " " + version.Get().String()},
		kong.BindTo(ctx, (*context.Context)(nil)),
	}, options...)...)
	if err != nil {
		_, _ = fmt.Fprintf(stderr, "%s: %v\nRun \"%[1]s --help\" for usage.\n", name, err)
		return ExitUsage
	}
	if err = command.Run(); err == nil {
		return ExitOK
	}
	if !errors.Is(err, errLogged) {
		_, _ = fmt.Fprintf(stderr, "%s: %v\n", name, err)
	}
	if coder := kong.ExitCoder(nil); errors.As(err, &coder) {
		return coder.ExitCode()
	}
	return ExitFailure
}
