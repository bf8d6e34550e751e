package upgrade

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// downtime is how long ago a restored release seems to have been killed, whatever today's date is.
const downtime = time.Hour

// restored is a recording, back in two databases and the broker.
type restored struct {
	recording
	serviceDB, appDB string
}

// restore changes two things. Every time moves by the same amount, so that retention and delays have
// run for the downtime and not for years. And the RabbitMQ queues get new names, because tests share the broker.
func restore(t *testing.T, folder string, kind daltest.Kind, broker *servertest.Broker) (r restored) {
	t.Helper()
	read := func(suffix string) string {
		text, err := os.ReadFile(filepath.Join(folder, string(kind)+suffix))
		require.NoError(t, err)
		return string(text)
	}
	var original recording
	require.NoError(t, json.Unmarshal([]byte(read(".json")), &original))
	shift := timeShift{original.At, time.Since(original.At).Truncate(time.Second) - downtime}
	rename := renamer(map[string]string{original.Tracked.Name: broker.Name(), original.Untracked.Name: broker.Name()})
	adapted := func(suffix string) string { return rename.Replace(shift.apply(read(suffix))) }

	require.NoError(t, json.Unmarshal([]byte(adapted(".json")), &r.recording))
	r.serviceDB, r.appDB = load(t, kind, adapted("-service.sql")), load(t, kind, adapted("-app.sql"))
	r.Tracked.restore(broker)
	r.Untracked.restore(broker)
	return r
}

func load(t *testing.T, kind daltest.Kind, script string) (url string) {
	t.Helper()
	url = daltest.URL(t, kind)
	loader := url
	if kind == daltest.MySQL {
		loader += "?multiStatements=true"
	}
	db := daltest.Connect(t, loader)
	_, err := db.ExecContext(t.Context(), script)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return url
}

func (q brokerQueue) restore(broker *servertest.Broker) {
	for name, value := range q.Arguments {
		if number, ok := value.(float64); ok { // as JSON gives it
			q.Arguments[name] = int32(number)
		}
	}
	broker.Do(func(channel *amqp.Channel) error {
		if _, err := channel.QueueDeclare(q.Name, true, false, false, false, q.Arguments); err != nil {
			return err
		}
		if err := channel.Confirm(false); err != nil {
			return err
		}
		for _, c := range q.Copies {
			confirm, err := channel.PublishWithDeferredConfirm("", q.Name, true, false, c.publishing())
			if err != nil {
				return err
			}
			confirm.Wait()
		}
		return nil
	})
}

func (c brokerCopy) publishing() amqp.Publishing {
	headers := amqp.Table{}
	for name, text := range c.Texts {
		headers[name] = text
	}
	for name, number := range c.Numbers {
		headers[name] = number
	}
	return amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: c.MessageID, ContentType: c.ContentType, Headers: headers, Body: []byte(c.Body)}
}

// renamer also finds the names in a dump's hexadecimal bytes.
func renamer(names map[string]string) *strings.Replacer {
	var pairs []string
	for from, to := range names {
		fromHex, toHex := hex.EncodeToString([]byte(from)), hex.EncodeToString([]byte(to))
		pairs = append(pairs, from, to, fromHex, toHex, strings.ToUpper(fromHex), toHex)
	}
	return strings.NewReplacer(pairs...)
}

// timeShift moves the times of a recording, and needs to know no column.
type timeShift struct {
	recordedAt time.Time
	by         time.Duration
}

var (
	unixMillis    = regexp.MustCompile(`\b\d{13}\b`)
	unixMillisHex = regexp.MustCompile(`3[aA](3\d){13}`) // after the colon of stored JSON
	dateAndTime   = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
)

func (s timeShift) apply(text string) string {
	text = unixMillis.ReplaceAllStringFunc(text, s.millis)
	text = unixMillisHex.ReplaceAllStringFunc(text, func(match string) string {
		digits, _ := hex.DecodeString(match[2:])
		return match[:2] + hex.EncodeToString([]byte(s.millis(string(digits))))
	})
	return dateAndTime.ReplaceAllStringFunc(text, func(match string) string {
		const layout = "2006-01-02T15:04:05"
		at, _ := time.Parse(layout, match)
		return at.Add(s.by).Format(layout)
	})
}

func (s timeShift) millis(digits string) string {
	ms, _ := strconv.ParseInt(digits, 10, 64)
	if time.UnixMilli(ms).Sub(s.recordedAt).Abs() > 366*24*time.Hour {
		return digits
	}
	return strconv.FormatInt(ms+s.by.Milliseconds(), 10)
}
