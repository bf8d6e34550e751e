package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-runtime/admin/settingstest"
)

func TestEverySettingSurvivesTheAPI(t *testing.T) {
	settingstest.Each(t, func(t *testing.T, e settingstest.Example, service *settingstest.Service) {
		mux := http.NewServeMux()
		_, err := Mount(mux, &backend.Client{RMQ: service, Admin: service}, intake.NewBudget(intake.Shared))
		require.NoError(t, err)
		call := func(method string, body []byte) []byte {
			request, reply := httptest.NewRequest(method, prefix+"/"+e.Kind+"s/"+e.Name, bytes.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer token")
			mux.ServeHTTP(reply, request)
			require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
			return reply.Body.Bytes()
		}
		body, err := json.Marshal(e.Settings)
		require.NoError(t, err)
		call(http.MethodPut, body)
		service.AssertStored(t, e)

		body = call(http.MethodGet, nil)
		read := reflect.New(reflect.TypeOf(e.Settings)).Interface()
		require.NoError(t, json.Unmarshal(body, read))
		e.AssertRead(t, read)

		call(http.MethodPut, body) // It has a version, so it replaces the settings whole.
		service.AssertStored(t, e)
	})
}
