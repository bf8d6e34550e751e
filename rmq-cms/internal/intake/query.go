package intake

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// CheckQuery refuses a query of which a part would be dropped in silence, since a filter without that part selects more.
func CheckQuery(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return spec.Invalid.Errorf(`the address has a "%%" or a ";" that is not percent-encoded`)
	}
	for name, values := range query {
		if len(values) > 1 {
			return spec.Invalid.Fieldf(fmt.Sprintf("%.200s", name), "may be given only once")
		}
	}
	return nil
}
