package console

// audience says who may use a route, besides the admin. The viewer may read everything but bodies.
// The scoped caller has every permission over messages and queues, but only for names that no probe uses.
type audience int

const (
	everyone audience = iota + 1
	// self is for routes that act on the caller's own session or password. Only anonymous callers are walked.
	self
	viewerAndScoped
	viewerOnly
	scopedOnly
	nobodyElse
)

// probe is a request that succeeds for the admin. A word in ‹› is a fixture, made for this probe alone.
type probe struct {
	audience   audience
	path, body string
}

var apiProbes = map[string]probe{
	"GET /openapi.json":       {everyone, "/openapi.json", ""},
	"/api/":                   {everyone, "", ""},
	"POST /api/v1/login":      {everyone, "/login", `{"name":"admin","password":"` + password + `"}`},
	"POST /api/v1/logout":     {self, "/logout", ""},
	"PUT /api/v1/me/password": {self, "/me/password", `{"current_password":"a","password":"b"}`},
	"GET /api/v1/me":          {viewerAndScoped, "/me", ""},

	"POST /api/v1/messages":              {nobodyElse, "/messages", `{"queue":"‹queue›","body":"x"}`},
	"POST /api/v1/batch":                 {nobodyElse, "/batch", `{"items":[{"confirm":{"id":"‹prepared›"}}]}`},
	"POST /api/v1/messages/{id}/confirm": {nobodyElse, "/messages/‹prepared›/confirm", ""},
	"POST /api/v1/messages/{id}/cancel":  {nobodyElse, "/messages/‹prepared›/cancel", ""},
	"POST /api/v1/queues/{name}/receive": {nobodyElse, "/queues/‹queue›/receive", ""},
	"POST /api/v1/messages/{id}/ack":     {nobodyElse, "/messages/‹sent›/ack", ""},
	"POST /api/v1/messages/{id}/extend":  {nobodyElse, "/messages/‹sent›/extend", ""},
	"POST /api/v1/messages/{id}/fail":    {nobodyElse, "/messages/‹sent›/fail", ""},
	"POST /api/v1/states":                {viewerOnly, "/states", `{"ids":["‹sent›"]}`},

	"GET /api/v1/overview":               {viewerAndScoped, "/overview", ""},
	"GET /api/v1/messages":               {viewerAndScoped, "/messages", ""},
	"GET /api/v1/export":                 {viewerAndScoped, "/export", ""},
	"GET /api/v1/dead-groups":            {viewerAndScoped, "/dead-groups", ""},
	"GET /api/v1/messages/{id}":          {viewerOnly, "/messages/‹dead›", ""},
	"POST /api/v1/messages/{id}/resend":  {nobodyElse, "/messages/‹dead›/resend", ""},
	"POST /api/v1/messages/{id}/discard": {nobodyElse, "/messages/‹dead›/discard", ""},
	"POST /api/v1/messages/{id}/recheck": {nobodyElse, "/messages/‹in_doubt›/recheck", ""},
	"POST /api/v1/messages/{id}/decide":  {nobodyElse, "/messages/‹in_doubt›/decide", `{"action":"confirm","reason":"seen"}`},

	"POST /api/v1/messages/{id}/redeliver": {nobodyElse, "/messages/‹done›/redeliver", `{"inbox":"skip"}`},
	"POST /api/v1/reconcile":               {viewerOnly, "/reconcile?queue=‹queue›", ""},

	"POST /api/v1/jobs/count":     {nobodyElse, "/jobs/count", `{"action":"replay","filter":{"queue":"‹queue›"}}`},
	"POST /api/v1/jobs":           {nobodyElse, "/jobs", `{"action":"replay","filter":{"queue":"‹queue›"}}`},
	"GET /api/v1/jobs":            {viewerAndScoped, "/jobs", ""},
	"GET /api/v1/jobs/{id}":       {viewerOnly, "/jobs/‹job›", ""},
	"POST /api/v1/jobs/{id}/stop": {nobodyElse, "/jobs/‹job›/stop", ""},

	"GET /api/v1/outboxes":         {viewerAndScoped, "/outboxes", ""},
	"GET /api/v1/outboxes/{id}":    {viewerOnly, "/outboxes/‹outbox›", ""},
	"DELETE /api/v1/outboxes/{id}": {nobodyElse, "/outboxes/‹outbox›", ""},

	"GET /api/v1/queues":                {viewerAndScoped, "/queues", ""},
	"GET /api/v1/queues/{name}":         {viewerOnly, "/queues/‹queue›", ""},
	"PUT /api/v1/queues/{name}":         {nobodyElse, "/queues/‹queue›", `{"rate":5}`},
	"POST /api/v1/queues/{name}/pause":  {nobodyElse, "/queues/‹queue›/pause", ""},
	"POST /api/v1/queues/{name}/resume": {nobodyElse, "/queues/‹queue›/resume", ""},
	"DELETE /api/v1/queues/{name}":      {nobodyElse, "/queues/‹queue›", ""},
	"GET /api/v1/topics":                {viewerAndScoped, "/topics", ""},
	"GET /api/v1/topics/{name}":         {viewerOnly, "/topics/‹topic›", ""},
	"PUT /api/v1/topics/{name}":         {nobodyElse, "/topics/‹topic›", `{"type":"fanout"}`},
	"DELETE /api/v1/topics/{name}":      {nobodyElse, "/topics/‹topic›", ""},
	"GET /api/v1/producers":             {viewerAndScoped, "/producers", ""},
	"GET /api/v1/producers/{name}":      {viewerOnly, "/producers/‹producer›", ""},
	"PUT /api/v1/producers/{name}":      {nobodyElse, "/producers/‹producer›", `{"check":{"url":"` + unasked + `"}}`},
	"DELETE /api/v1/producers/{name}":   {nobodyElse, "/producers/‹producer›", ""},

	"GET /api/v1/queues/{name}/bindings": {viewerOnly, "/queues/‹queue›/bindings", ""},
	"POST /api/v1/topics/{name}/bind":    {nobodyElse, "/topics/‹topic›/bind", `{"queue":"mine.orders"}`},
	"POST /api/v1/topics/{name}/unbind":  {nobodyElse, "/topics/‹topic›/unbind", `{"queue":"unbound"}`},

	"GET /api/v1/users":            {nobodyElse, "/users", ""},
	"POST /api/v1/users":           {nobodyElse, "/users", `{"name":"‹name›","password":"` + password + `","roles":["viewer"]}`},
	"GET /api/v1/users/{name}":     {nobodyElse, "/users/admin", ""},
	"PATCH /api/v1/users/{name}":   {nobodyElse, "/users/admin", `{"roles":["admin","viewer"]}`},
	"DELETE /api/v1/users/{name}":  {nobodyElse, "/users/‹user›", ""},
	"GET /api/v1/roles":            {nobodyElse, "/roles", ""},
	"GET /api/v1/roles/{name}":     {nobodyElse, "/roles/‹role›", ""},
	"PUT /api/v1/roles/{name}":     {nobodyElse, "/roles/‹role›", `{"permissions":["read"]}`},
	"DELETE /api/v1/roles/{name}":  {nobodyElse, "/roles/‹role›", ""},
	"GET /api/v1/tokens":           {nobodyElse, "/tokens", ""},
	"POST /api/v1/tokens":          {nobodyElse, "/tokens", `{"name":"‹name›","roles":["viewer"],"secret":"` + signingSecret + `"}`},
	"GET /api/v1/tokens/{name}":    {nobodyElse, "/tokens/‹token›", ""},
	"PATCH /api/v1/tokens/{name}":  {nobodyElse, "/tokens/‹token›", `{"roles":["operator"]}`},
	"DELETE /api/v1/tokens/{name}": {nobodyElse, "/tokens/‹token›", ""},
	"GET /api/v1/audit/actions":    {viewerAndScoped, "/audit/actions", ""},
	"GET /api/v1/audit/export":     {nobodyElse, "/audit/export", ""},
	"GET /api/v1/audit":            {nobodyElse, "/audit", ""},
}

var pageProbes = map[string]probe{
	"GET /assets/{file}": {everyone, "/assets/console.js", ""},
	"GET /login":         {everyone, "/login", ""},
	"POST /login":        {everyone, "/login", "name=admin&password=" + password},
	"POST /preferences":  {everyone, "/preferences", "theme=dark"},
	"/":                  {self, "/no/such/page", ""},
	"POST /logout":       {self, "/logout", ""},
	"POST /account":      {self, "/account", ""},
	"GET /reference":     {everyone, "/reference", ""},
	"GET /session":       {self, "/session", ""},
	"GET /account":       {viewerAndScoped, "/account", ""},

	"GET /{$}":             {viewerAndScoped, "/", ""},
	"GET /messages":        {viewerAndScoped, "/messages", ""},
	"GET /messages/export": {viewerAndScoped, "/messages/export", ""},
	"GET /dead":            {viewerAndScoped, "/dead", ""},
	"GET /message":         {viewerOnly, "/message?id=‹dead›", ""},
	"GET /message/body":    {nobodyElse, "/message/body?id=‹dead›", ""},
	"POST /message":        {nobodyElse, "/message", "id=‹dead›&action=resend"},
	"GET /jobs":            {viewerAndScoped, "/jobs", ""},
	"GET /new/job":         {nobodyElse, "/new/job?queue=‹queue›", ""},
	"POST /new/job":        {nobodyElse, "/new/job", "action=replay&queue=‹queue›"},
	"GET /jobs/{id}":       {viewerOnly, "/jobs/‹job›", ""},
	"POST /jobs/{id}/stop": {nobodyElse, "/jobs/‹job›/stop", ""},

	"GET /topics/{name}/backfill": {viewerOnly, "/topics/‹topic›/backfill", ""},
	"GET /topics/{name}/bind":     {nobodyElse, "/topics/‹topic›/bind", ""},
	"POST /topics/{name}/bind":    {nobodyElse, "/topics/‹topic›/bind", "type=fanout&binding.queue=mine.orders"},
	"POST /queues/{name}/unbind":  {nobodyElse, "/queues/‹queue›/unbind", "topic=‹topic›&binding={}"},
	"GET /reconcile":              {viewerAndScoped, "/reconcile", ""},
	"POST /reconcile":             {viewerOnly, "/reconcile", "queue=‹queue›"},

	"GET /outboxes":              {viewerAndScoped, "/outboxes", ""},
	"GET /outboxes/{id}":         {viewerOnly, "/outboxes/‹outbox›", ""},
	"POST /outboxes/{id}/forget": {nobodyElse, "/outboxes/‹outbox›/forget", ""},

	"GET /queues":                   {viewerAndScoped, "/queues", ""},
	"GET /queues/{name}":            {viewerOnly, "/queues/‹queue›", ""},
	"POST /queues/{name}":           {nobodyElse, "/queues/‹queue›", "body=x"},
	"GET /new/queue":                {scopedOnly, "/new/queue", ""},
	"POST /new/queue":               {nobodyElse, "/new/queue", "name=‹name›"},
	"GET /queues/{name}/edit":       {viewerOnly, "/queues/‹queue›/edit", ""},
	"POST /queues/{name}/edit":      {nobodyElse, "/queues/‹queue›/edit", "rate=5"},
	"POST /queues/{name}/pause":     {nobodyElse, "/queues/‹queue›/pause", ""},
	"POST /queues/{name}/resume":    {nobodyElse, "/queues/‹queue›/resume", ""},
	"POST /queues/{name}/delete":    {nobodyElse, "/queues/‹queue›/delete", ""},
	"GET /topics":                   {viewerAndScoped, "/topics", ""},
	"GET /new/topic":                {scopedOnly, "/new/topic", ""},
	"POST /new/topic":               {nobodyElse, "/new/topic", "name=‹name›&type=fanout"},
	"GET /topics/{name}":            {viewerOnly, "/topics/‹topic›", ""},
	"POST /topics/{name}":           {nobodyElse, "/topics/‹topic›", "type=fanout"},
	"POST /topics/{name}/delete":    {nobodyElse, "/topics/‹topic›/delete", ""},
	"GET /producers":                {viewerAndScoped, "/producers", ""},
	"GET /new/producer":             {scopedOnly, "/new/producer", ""},
	"POST /new/producer":            {nobodyElse, "/new/producer", "name=‹name›"},
	"GET /producers/{name}":         {viewerOnly, "/producers/‹producer›", ""},
	"POST /producers/{name}":        {nobodyElse, "/producers/‹producer›", "check.after=1m"},
	"POST /producers/{name}/delete": {nobodyElse, "/producers/‹producer›/delete", ""},

	"GET /users":                      {nobodyElse, "/users", ""},
	"GET /new/user":                   {nobodyElse, "/new/user", ""},
	"POST /new/user":                  {nobodyElse, "/new/user", "name=‹name›&roles=viewer&password=" + password},
	"GET /users/{name}":               {nobodyElse, "/users/admin", ""},
	"POST /users/{name}":              {nobodyElse, "/users/admin", "roles=admin"},
	"POST /users/{name}/delete":       {nobodyElse, "/users/‹user›/delete", ""},
	"GET /roles":                      {nobodyElse, "/roles", ""},
	"GET /new/role":                   {nobodyElse, "/new/role", ""},
	"POST /new/role":                  {nobodyElse, "/new/role", "name=‹name›&permissions=read"},
	"GET /roles/{name}":               {nobodyElse, "/roles/‹role›", ""},
	"POST /roles/{name}":              {nobodyElse, "/roles/‹role›", "permissions=read"},
	"POST /roles/{name}/delete":       {nobodyElse, "/roles/‹role›/delete", ""},
	"GET /tokens":                     {nobodyElse, "/tokens", ""},
	"GET /new/token":                  {nobodyElse, "/new/token", ""},
	"POST /new/token":                 {nobodyElse, "/new/token", "name=‹name›&roles=viewer"},
	"GET /tokens/{name}":              {nobodyElse, "/tokens/‹token›", ""},
	"POST /tokens/{name}":             {nobodyElse, "/tokens/‹token›", "roles=operator"},
	"POST /tokens/{name}/delete":      {nobodyElse, "/tokens/‹token›/delete", ""},
	"POST /tokens/{name}/rotate":      {nobodyElse, "/tokens/‹token›/rotate", ""},
	"POST /tokens/{name}/end-overlap": {nobodyElse, "/tokens/‹token›/end-overlap", ""},
	"GET /audit/export":               {nobodyElse, "/audit/export", ""},
	"GET /audit":                      {nobodyElse, "/audit", ""},
}
