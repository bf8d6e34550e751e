package console

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/reference"
)

// Guide is what the console tells programmers about this installation.
type Guide struct {
	API reference.API
	// Addrs are the service's RPC addresses, if they are known.
	Addrs []string
	TLS   bool
}

// snippet is code that works as it stands, given a token in RMQ_TOKEN.
type snippet struct{ ID, Title, Code string }

const testBody = `{"hello": "world"}`

const goProgram = `package main

import (
	"context"
%s	"log"
	"os"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func main() {
	client, err := rmq.New(rmq.Config{
%s	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

%s
}
`

const goSend = `	receipt, err := client.Send(context.Background(), rmq.Message{Queue: %q, Body: []byte(%#q)})
	if err != nil {
		log.Fatal(err)
	}
	log.Println("sent", receipt.ID)`

const goConsume = `	err = client.Consume(context.Background(), rmq.ConsumerConfig{Queue: %q}, func(_ context.Context, d *rmq.Delivery) error {
		log.Printf("got %%s", d.Body)
		return nil // This acknowledges the message. An error brings it again later.
	})
	log.Fatal(err)`

// snippets returns the code that sends to a queue and, where a program can, reads from it.
func (g Guide) snippets(r *request, q spec.Queue) []snippet {
	message, _ := json.Marshal(q.Name) // A string always encodes.
	list := []snippet{
		{"go-send", r.T("snippet.go_send"), g.program(r, "", fmt.Sprintf(goSend, q.Name, testBody))},
		{"curl-send", r.T("snippet.curl_send"), curl(r, "/messages") + " \\\n  -d " + shellWord(fmt.Sprintf(`{"queue": %s, "body": %s}`, message, testBody))},
	}
	switch consume := fmt.Sprintf(goConsume, q.Name); {
	case q.Target.Kind.Pulled():
		receive := curl(r, "/queues/"+url.PathEscape(q.Name)+"/receive") + ` -d '{"wait": "2s"}'`
		return append(list,
			snippet{"go-consume", r.T("snippet.go_consume"), g.program(r, "", consume)},
			snippet{"curl-receive", r.T("snippet.curl_receive"), receive},
			snippet{"curl-ack", r.T("snippet.curl_ack"), curl(r, "/messages/") + `"$ID"/ack`})
	case q.Target.Kind.OwnsQueue():
		return append(list, snippet{"go-consume", r.T("snippet.go_consume.broker"), g.program(r, "\t\tAMQP:  []string{os.Getenv(\"RMQ_AMQP\")},\n", consume)})
	}
	return list
}

func (g Guide) program(r *request, moreConfig, body string) string {
	config := "\t\tToken: os.Getenv(\"RMQ_TOKEN\"),\n" + when(g.TLS, "\t\tTLS:   &tls.Config{},\n") + moreConfig
	if len(g.Addrs) > 0 {
		config = fmt.Sprintf("\t\tAddrs: %#v,\n", slice.Map(g.Addrs, r.reachable)) + config
	}
	return fmt.Sprintf(goProgram, when(g.TLS, "\t\"crypto/tls\"\n"), config, body)
}

// reachable gives an address that listens on every interface the host by which the viewer reached the console.
func (r *request) reachable(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort((&url.URL{Host: r.http.Host}).Hostname(), port)
	}
	return addr
}

// curl starts a POST to the API. It ends with the address.
func curl(r *request, path string) string {
	address := "http" + when(r.cookies.secure(), "s") + "://" + r.http.Host + "/api/v1" + path
	return `curl -sS --fail-with-body -X POST -H "Authorization: Bearer $RMQ_TOKEN" \` + "\n  " + shellWord(address)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
