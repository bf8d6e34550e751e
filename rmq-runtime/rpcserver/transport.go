package rpcserver

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/cloudwego/kitex/pkg/remote"
	"github.com/cloudwego/kitex/pkg/remote/trans"
	"github.com/cloudwego/kitex/pkg/remote/trans/gonet"
	"github.com/cloudwego/kitex/pkg/utils"
)

// transport is Kitex's gonet transport with another connection loop. gonet's own loop allocates
// the length that a frame claims, keeps a buffer as large as a connection's recent requests while
// it is idle, and serves idle connections on after a shutdown.
//
// Only the plain Thrift handler is installed, so the port speaks neither gRPC nor streams.
type transport struct {
	server  *Server
	calls   context.Context
	handler remote.ServerTransHandler
	done    chan struct{} // closed when every connection's goroutine has ended
}

func (*transport) NewTransHandler(options *remote.ServerOption) (remote.ServerTransHandler, error) {
	return trans.NewDefaultSvrTransHandler(options, checkedReads{gonet.NewGonetExtension()})
}

func (t *transport) NewTransServer(_ *remote.ServerOption, handler remote.ServerTransHandler) remote.TransServer {
	t.handler = handler
	return t
}

func (t *transport) CreateListener(net.Addr) (net.Listener, error) { return t.server.listener, nil }

func (t *transport) ConnCount() utils.AtomicInt {
	return utils.AtomicInt(t.server.listener.Len())
}

func (t *transport) BootstrapServer(net.Listener) error {
	defer close(t.done)
	var conns sync.WaitGroup
	defer conns.Wait()
	for {
		socket, err := t.server.listener.Next()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		conns.Go(func() { newConn(t.server, socket).serve(t.calls, t.handler) })
	}
}

func (t *transport) Shutdown() error {
	if err := t.server.listener.Drain(t.server.config.DrainTimeout); err != nil {
		return err
	}
	<-t.done
	return nil
}

// checkedReads gives Kitex's decoder the frame that the guard passed, and no way to the socket.
type checkedReads struct{ trans.Extension }

func (checkedReads) NewReadByteBuffer(_ context.Context, socket net.Conn, _ remote.Message) remote.ByteBuffer {
	c := socket.(*conn)
	frame := c.frame
	c.frame = nil // garbage once it is decoded, however long the handler runs
	return remote.NewReaderBuffer(frame)
}
