package cms

import "github.com/reliable-message/rmq/rmq-runtime/settings"

// Settings configures a Server.
type Settings struct {
	Service settings.Service `embed:""`
	HTTP    HTTP             `embed:""`
	// Programs, if set, is how users' programs reach the service, where that is not as the console does. The code snippets show it.
	Programs *settings.Service `kong:"-"`
}

// HTTP says where the API and the console are served.
type HTTP struct {
	Addr string             `name:"http-addr" default:"127.0.0.1:10081" help:"Where to serve the console and the JSON API (default ${default})." placeholder:"HOST:PORT"`
	TLS  settings.ServerTLS `embed:"" prefix:"http-tls-"`

	TrustedProxies []string `name:"http-trusted-proxies" help:"The addresses or networks of your proxies. Their X-Forwarded-For says who signs in, for throttling and the audit log." placeholder:"CIDR"`
}
