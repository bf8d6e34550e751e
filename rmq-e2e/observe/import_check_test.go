package observe_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// The handler says yes only to the content type that it expects, as one that reads parameters or binds XML does.
func TestCheckBacksAreLabelledAsTheJavaRMQLabelsThem(t *testing.T) {
	t.Parallel()
	const form, xml = "application/x-www-form-urlencoded;charset=UTF-8", "application/xml;charset=UTF-8"
	both := map[string]string{
		"orderId=7": form, "shop=K%C3%B6ln&note=two words": form, "<order>7</order>": xml,
		`{"orderId":7}`: "application/json", "{orderId:7}": "application/json", `["订单"]`: "application/json;charset=UTF-8",
	}
	imported := map[string]string{"7": form, "order-7": form}
	sent := map[string]string{"7": "application/json", `"a=b"`: "application/json", "order-7": "application/octet-stream", "Nw==": "application/octet-stream", "a=\xff": "application/octet-stream"}
	for body, contentType := range both {
		imported[body], sent[body] = contentType, contentType
	}
	expected := map[string]map[string]string{"imported": imported, "sent": sent, "labelled": {"orderId=7": "text/plain"}}
	producer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		found := assert.Equal(t, expected[r.Header.Get("x-rmq-queue")][string(body)], r.Header.Get("Content-Type"), "%s", body)
		_, _ = fmt.Fprintf(w, `{"code":"0","data":%t}`, found)
	}))
	t.Cleanup(producer.Close)

	m := newMigration(t, daltest.SQLite)
	var ids []string
	for queue := range expected {
		m.queues(`NULL, '` + queue + `', '` + producer.URL + `', 10, 60000`)
	}
	for body := range imported {
		ids = append(ids, rmq.NewID())
		m.exec("INSERT INTO t_message VALUES (?, 'imported', ?, 0, 0, 0, NULL, NULL)", ids[len(ids)-1], body)
	}
	m.run(0)
	messages := []rmq.Message{{Queue: "labelled", Body: []byte("orderId=7"), ContentType: "text/plain"}}
	for body := range sent {
		messages = append(messages, rmq.Message{Queue: "sent", Body: []byte(body)})
	}
	for _, message := range messages {
		receipt, err := m.Client.Prepare(t.Context(), message)
		require.NoError(t, err)
		ids = append(ids, receipt.ID)
	}
	for _, id := range ids {
		m.Await(rmq.Ready, id)
	}
	assert.Equal(t, counts{Present: len(imported)}, m.runJSON(0).Messages)
}
