package lab

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Link is a node's own proxy to the API server. It records each request, in
// memory and in the node's api.log, and injects faults.
type Link struct {
	node      *Node
	endpoint  *endpoint
	upstream  *url.URL
	transport http.RoundTripper
	log       *log.Logger

	watches atomic.Int64 // that are open

	mu       sync.Mutex
	token    string // the one in the node's kubeconfig
	calls    []*Call
	faults   []*injected
	cut      bool
	stranded time.Time // watches opened before this deliver nothing more
}

// Call is one request to the API server.
type Call struct {
	Method, Path string
	Query        url.Values
	At           time.Time
	AnsweredAt   time.Time // zero until the reply begins
	Status       int       // 0 without a reply
	Bytes        int       // of the reply's body so far
	Heartbeat    bool      // it only writes the marks that an agent keeps on its Node at all times
	RecordCopy   bool      // it is about the Lease that keeps a copy of the agent's record, or of its history
	Injected     bool      // a Fault met it
}

// IsWatch reports whether the call opens a watch.
func (c Call) IsWatch() bool { return c.Query.Get("watch") == "true" }

// Verb is the method, or WATCH for a watch.
func (c Call) Verb() string { return choose(c.IsWatch(), "WATCH", c.Method) }

// IsWrite reports whether the call changes anything but Events and the heartbeat. A review or a dry run only asks.
func (c Call) IsWrite() bool {
	asks := c.Method == http.MethodGet || c.Query.Has("dryRun") || strings.HasSuffix(c.Path, "reviews")
	return !asks && !c.Heartbeat && !strings.Contains(c.Path, "/events")
}

// Calls returns the node's requests so far, in order.
func (k *Link) Calls() []Call {
	k.mu.Lock()
	defer k.mu.Unlock()
	calls := make([]Call, len(k.calls))
	for i, call := range k.calls {
		calls[i] = *call
	}
	return calls
}

// Count returns how many requests so far match. Nil matches all.
func (k *Link) Count(match func(Call) bool) (count int) {
	for _, call := range k.Calls() {
		if match == nil || match(call) {
			count++
		}
	}
	return count
}

// RotateKubeconfig writes a new token to the node's kubeconfig, drops its
// connections, and answers 401 to the old token.
func (k *Link) RotateKubeconfig() {
	k.mu.Lock()
	k.token = rand.Text()
	token := k.token
	k.mu.Unlock()
	k.writeKubeconfig("kubeconfig", token)
	k.endpoint.dropConnections()
}

func (k *Link) writeKubeconfig(name, token string) {
	k.node.WriteFile(name, k.node.lab.kubeconfig("https://"+k.endpoint.address, k.endpoint.ca, token))
}

func (l *Lab) newLink(n *Node) *Link {
	upstream, err := url.Parse(l.REST.Host)
	l.must(err)
	config := rest.AnonymousClientConfig(l.REST)
	config.DisableCompression = true // or the link would ask for gzip in the name of a client that does not
	transport, err := rest.TransportFor(config)
	l.must(err)
	file, err := os.Create(n.Path("api.log"))
	l.must(err)
	k := &Link{node: n, upstream: upstream, transport: transport, log: log.New(file, "", log.Ltime|log.Lmicroseconds)}
	l.t.Cleanup(func() { _ = file.Close() })
	k.endpoint = l.newEndpoint(http.HandlerFunc(k.serve))
	k.RotateKubeconfig()
	k.writeKubeconfig("admin.kubeconfig", l.REST.BearerToken)
	return k
}

func (k *Link) serve(w http.ResponseWriter, r *http.Request) {
	call, fault := k.record(r)
	if fault.After != nil {
		// The call goes through even if its caller dies meanwhile, as by another call's fault.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		r = r.WithContext(ctx)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
			return
		}
	}
	if fault.Before != nil {
		fault.Before()
	}
	token, known := k.upstreamToken(r)
	switch {
	case fault.Drop || k.isCut():
		abort()
	case fault.Status != 0 || !known:
		status := choose(known, fault.Status, http.StatusUnauthorized)
		k.answered(call, status)
		refuse(w, status)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: k.transport, FlushInterval: -1, ErrorLog: discardLog(),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(k.upstream)
			p.Out.Header.Set("Authorization", "Bearer "+token)
		},
		ModifyResponse: func(reply *http.Response) error { return k.inspect(call, fault, reply) },
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { abort() },
	}
	if call.IsWatch() {
		k.watches.Add(1)
		defer k.watches.Add(-1)
	}
	proxy.ServeHTTP(w, r)
}

// abort ends a request without a reply, in the one way that net/http has for it.
func abort() { panic(http.ErrAbortHandler) }

// upstreamToken trades the node's token for the ServiceAccount's. The administrator's passes.
func (k *Link) upstreamToken(r *http.Request) (token string, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if token == k.token {
		return k.node.lab.agentToken(k.node.Name), true
	}
	return token, token == k.node.lab.REST.BearerToken
}

func (k *Link) record(r *http.Request) (*Call, Fault) {
	call := &Call{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), At: time.Now(), Heartbeat: isHeartbeat(r), RecordCopy: isRecordCopy(r)}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls = append(k.calls, call)
	return call, k.faultForLocked(call)
}

func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // the server refuses a short body
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func isRecordCopy(r *http.Request) bool {
	if !strings.Contains(r.URL.Path, "/leases") {
		return false
	}
	named := r.URL.Path + string(peekBody(r))
	return strings.Contains(named, "zedkube-record-") || strings.Contains(named, "zedkube-history-")
}

// isHeartbeat reports whether the request patches nothing of a Node but the agent's standing annotations, and the label of its version.
func isHeartbeat(r *http.Request) bool {
	if r.Method != http.MethodPatch || !strings.HasPrefix(r.URL.Path, "/api/v1/nodes/") {
		return false
	}
	body := peekBody(r)
	var patch struct {
		Metadata struct {
			UID         string            `json:"uid"`
			Version     string            `json:"resourceVersion"`
			Annotations map[string]string `json:"annotations"`
			Labels      struct {
				OSVersion string `json:"zedkube.io/os-version"`
			} `json:"labels"`
		} `json:"metadata"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&patch) != nil {
		return false
	}
	for key := range patch.Metadata.Annotations {
		if !strings.HasPrefix(key, standingPrefix) {
			return false
		}
	}
	return true
}

func (k *Link) answered(call *Call, status int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	call.AnsweredAt = time.Now()
	call.Status = status
	k.log.Printf("%d %s %s?%s (%s)%s", status, call.Method, call.Path, call.Query.Encode(),
		call.AnsweredAt.Sub(call.At).Round(time.Millisecond), choose(call.Injected, " injected", ""))
}

// inspect sees the server's reply before the client does.
func (k *Link) inspect(call *Call, fault Fault, reply *http.Response) error {
	k.answered(call, reply.StatusCode)
	if reply.StatusCode == http.StatusForbidden {
		k.reportForbidden(call, reply)
	}
	if fault.After != nil {
		fault.After()
	}
	if fault.LoseReply {
		return io.ErrUnexpectedEOF
	}
	reply.Body = countedBody{ReadCloser: reply.Body, link: k, call: call}
	if call.IsWatch() {
		reply.Body = &watchBody{ReadCloser: reply.Body, link: k, openedAt: call.At, closed: reply.Request.Context().Done()}
	}
	return nil
}

func (k *Link) reportForbidden(call *Call, reply *http.Response) {
	body, _ := io.ReadAll(reply.Body) // a short body only shortens the message
	_ = reply.Body.Close()
	reply.Body = io.NopCloser(bytes.NewReader(body))
	triesThePolicy := call.Query.Has("dryRun") && strings.HasSuffix(call.Path, "/leases") // as doctor does
	if triesThePolicy || bytes.Contains(body, []byte("NamespaceTerminating")) {
		return
	}
	defer k.node.lab.lock()()
	k.node.lab.harm(Forbidden, fmt.Sprintf("%s: %s %s: %q", k.node.Name, call.Method, call.Path, body))
}
