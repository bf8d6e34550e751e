package logs

import (
	"context"
	"io"
	"log/slog"
	"net"

	"github.com/cloudwego/kitex/pkg/klog"
)

// kitexLogger passes on a line's fixed wording and the peer's address. The other values are left
// out, because Kitex's errors quote requests. Whatever matters in them is also returned to our code.
type kitexLogger struct{ log *slog.Logger }

func (k kitexLogger) write(level slog.Level, format string, values []any) {
	var attrs []slog.Attr
	for _, value := range values {
		if addr, ok := value.(net.Addr); ok {
			attrs = append(attrs, slog.String("peer", addr.String()))
		}
	}
	k.log.LogAttrs(context.Background(), level, format, attrs...)
}

// Kitex warns of each failed attempt to connect, which its caller reports once and better.
func (k kitexLogger) minor(format string, values []any) {
	k.write(slog.LevelDebug, format, values)
}

func (k kitexLogger) major(format string, values []any) {
	k.write(slog.LevelError, format, values)
}

const unformatted = "KITEX: event"

func (kitexLogger) SetLevel(klog.Level) {}
func (kitexLogger) SetOutput(io.Writer) {}

func (k kitexLogger) Trace(v ...any)  { k.minor(unformatted, v) }
func (k kitexLogger) Debug(v ...any)  { k.minor(unformatted, v) }
func (k kitexLogger) Info(v ...any)   { k.minor(unformatted, v) }
func (k kitexLogger) Notice(v ...any) { k.minor(unformatted, v) }
func (k kitexLogger) Warn(v ...any)   { k.minor(unformatted, v) }
func (k kitexLogger) Error(v ...any)  { k.major(unformatted, v) }
func (k kitexLogger) Fatal(v ...any)  { k.major(unformatted, v) }

func (k kitexLogger) Tracef(f string, v ...any)  { k.minor(f, v) }
func (k kitexLogger) Debugf(f string, v ...any)  { k.minor(f, v) }
func (k kitexLogger) Infof(f string, v ...any)   { k.minor(f, v) }
func (k kitexLogger) Noticef(f string, v ...any) { k.minor(f, v) }
func (k kitexLogger) Warnf(f string, v ...any)   { k.minor(f, v) }
func (k kitexLogger) Errorf(f string, v ...any)  { k.major(f, v) }
func (k kitexLogger) Fatalf(f string, v ...any)  { k.major(f, v) }

func (k kitexLogger) CtxTracef(_ context.Context, f string, v ...any)  { k.minor(f, v) }
func (k kitexLogger) CtxDebugf(_ context.Context, f string, v ...any)  { k.minor(f, v) }
func (k kitexLogger) CtxInfof(_ context.Context, f string, v ...any)   { k.minor(f, v) }
func (k kitexLogger) CtxNoticef(_ context.Context, f string, v ...any) { k.minor(f, v) }
func (k kitexLogger) CtxWarnf(_ context.Context, f string, v ...any)   { k.minor(f, v) }
func (k kitexLogger) CtxErrorf(_ context.Context, f string, v ...any)  { k.major(f, v) }
func (k kitexLogger) CtxFatalf(_ context.Context, f string, v ...any)  { k.major(f, v) }
