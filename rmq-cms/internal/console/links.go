package console

import (
	"net/url"
	"strings"
)

// link builds an address from names and values. It leaves out those that are empty.
func link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func pathTo(list, name string) string { return list + "/" + url.PathEscape(name) }

func messageLink(id string) string { return link("/message", "id", id) }

// localPath returns address if it stays on this site, else the overview. Browsers read a backslash as a slash.
func localPath(address string) string {
	if _, err := url.Parse(address); err != nil || !strings.HasPrefix(address, "/") ||
		strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}
