// Package vschema is rmq vschema.
package vschema

import (
	"io"

	"github.com/alecthomas/kong"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Command prints the VSchema.
type Command struct{}

// Help adds to the command's --help.
func (Command) Help() string {
	return `Apply it before the service first starts on the keyspace, and again before an upgrade:

  rmq vschema >vschema.json
  vtctldclient ApplyVSchema --vschema-file vschema.json KEYSPACE`
}

// Run prints it.
func (Command) Run(ctx *kong.Context) error {
	_, err := io.WriteString(ctx.Stdout, database.VSchema)
	return err
}
