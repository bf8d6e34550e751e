package brokers_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// withStrictPassiveDeclares returns a way to a broker on which a passive declare needs the configure permission, as
// on RabbitMQ 4.2.6, which conda-forge does not have. It makes each one a normal declare, so the check and the refusal
// are the broker's own. With the permission, the two are the same for a durable queue that exists and has no arguments.
func withStrictPassiveDeclares(t *testing.T, brokerURL string) string {
	target, err := url.Parse(brokerURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func(broker string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayStrictly(client, broker)
		}
	}(target.Host)
	target.Host = listener.Addr().String()
	return target.String()
}

func relayStrictly(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	go func() {
		_, _ = io.Copy(client, broker)
		_ = client.Close()
	}()
	// A frame is its type, its channel, the size of its payload, the payload and one more byte.
	const greeting, head, methodFrame, passive = 8, 7, 1, 1
	queueDeclare := []byte{0, 50, 0, 10, 0, 0} // the name and the flags follow
	for _, err = io.CopyN(broker, client, greeting); err == nil; {
		frame := make([]byte, head)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		payload := make([]byte, binary.BigEndian.Uint32(frame[3:])+1)
		if _, err := io.ReadFull(client, payload); err != nil {
			return
		}
		if rest, isDeclare := bytes.CutPrefix(payload, queueDeclare); isDeclare && frame[0] == methodFrame {
			rest[1+int(rest[0])] &^= passive
		}
		_, err = broker.Write(slices.Concat(frame, payload))
	}
}
