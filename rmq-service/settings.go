package service

import (
	"time"

	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// Settings are the service's flags.
type Settings struct {
	Data string          `default:"rmq-data" help:"The folder for generated credentials, and for the SQLite database of rmq serve (default ${default})." placeholder:"DIR"`
	DB   settings.Secret `help:"The database: postgres://…, mysql://… or sqlite:PATH." placeholder:"URL"`

	DBPoolSize int `default:"20" help:"The most connections to keep to PostgreSQL or MySQL (default ${default})." placeholder:"COUNT"`

	AMQP    []settings.Secret  `help:"RabbitMQ: amqp://… or amqps://…, one for each node to try. Without it, queues are pulled." placeholder:"URL"`
	AMQPTLS settings.ClientTLS `embed:"" prefix:"amqp-tls-"`

	Webhooks settings.Outbound `embed:"" prefix:"webhook-" set:"calls=webhooks"`

	RPCAddr string             `default:"127.0.0.1:20881" help:"Where to serve RPC (default ${default})." placeholder:"HOST:PORT"`
	RPCTLS  settings.ServerTLS `embed:"" prefix:"rpc-tls-"`

	RPCTrustedProxies []string `help:"The addresses or networks of rmq-cms, which may say who signs in. The default is the private networks." placeholder:"CIDR"`

	Registry          settings.Registry `embed:""`
	RegistryAdvertise string            `help:"The address to register, if clients reach this replica at another than --rpc-addr. The port may be left out." placeholder:"HOST[:PORT]"`
	RegistryGrace     time.Duration     `default:"6s" help:"How long a shutdown goes on serving after it has deregistered, so that clients can move (default ${default})." placeholder:"DURATION"`

	BootstrapToken    settings.Secret `help:"The first admin token, of 16 characters or more. Without it, the first start generates credentials in the data folder." placeholder:"TOKEN"`
	BootstrapPassword settings.Secret `help:"The first password of the user admin." placeholder:"PASSWORD"`
	SchedulerToken    settings.Secret `help:"A token that may make the scheduler's calls, and no others." placeholder:"TOKEN"`
}
