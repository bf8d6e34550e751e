// Package settings reads a program's settings into a kong-tagged struct. A flag wins over its
// variable (--rpc-addr is RMQ_RPC_ADDR), which wins over the YAML file, which wins over the default.
package settings

import (
	"errors"
	"reflect"
	"regexp"
	"time"

	"github.com/alecthomas/kong"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// File adds --config to the struct that embeds it.
type File struct {
	Config string `help:"A YAML file of settings, with the flags' names as keys." placeholder:"FILE"`
}

// Parse fills grammar from args, the environment and the file that --config names.
// An error names the setting at fault, and never repeats a Secret.
func Parse(grammar any, args []string, options ...kong.Option) (*kong.Context, error) {
	parser, err := kong.New(grammar, append([]kong.Option{
		kong.DefaultEnvars(variablePrefix),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.WithBeforeReset(ignoreEmptyVariables),
		kong.WithBeforeResolve(addSources),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return nil, withoutStrayArgument(err)
	}
	return parsed, nil
}

// decodeDuration takes the place of kong's own, which knows no days.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	var d spec.Duration
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	target.SetInt(int64(d))
	return nil
}

var (
	strayArgument = regexp.MustCompile(`^unexpected argument ([^,]*)`)
	plainWord     = regexp.MustCompile(`^[a-z][a-z_-]{0,23}$`)
)

// withoutStrayArgument keeps a mistyped command in the message, but not a URL or token whose flag was left out.
func withoutStrayArgument(err error) error {
	if stray := strayArgument.FindStringSubmatch(err.Error()); stray != nil && !plainWord.MatchString(stray[1]) {
		return errors.New("unexpected argument (not shown, as it may be a secret); is its flag missing?")
	}
	return err
}
