// Command rmq runs RMQ in one process, and manages a running one.
package main

import (
	"github.com/alecthomas/kong"

	"github.com/reliable-message/rmq/rmq-cli/internal/completion"
	"github.com/reliable-message/rmq/rmq-cli/internal/manage"
	"github.com/reliable-message/rmq/rmq-cli/internal/relay"
	"github.com/reliable-message/rmq/rmq-cli/internal/serve"
	"github.com/reliable-message/rmq/rmq-cli/internal/vschema"
	"github.com/reliable-message/rmq/rmq-runtime/daemon"
)

type commands struct {
	daemon.Version `embed:""`

	Serve serve.Command `cmd:"" help:"Run the service, the scheduler and the console in one process."`
	Relay relay.Command `cmd:"" help:"Forward the rows of a producer's outbox table to the service."`

	Manage manage.Commands `embed:""`

	VSchema     vschema.Command       `cmd:"" name:"vschema" help:"Print the VSchema that a sharded keyspace of Vitess needs."`
	Completion  completion.Command    `cmd:"" help:"Print the script that completes commands and flags in a shell."`
	ShowVersion daemon.VersionCommand `cmd:"" name:"version" help:"Print the version."`
}

func main() {
	daemon.Main("rmq", "Reliable messages: delivered if and only if your transaction committed.", &commands{},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		manage.HelpVariables(), manage.OnlyConnectionFromVariables(), completion.Answer())
}
