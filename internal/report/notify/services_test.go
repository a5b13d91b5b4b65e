package notify

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

func TestWhatServicesReceive(t *testing.T) {
	requests := make(chan string, 1)
	_, server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintf("%s %s [%s%s] %s", r.Method, r.URL, r.Header.Get("Title"), r.Header.Get("X-Key"), body)
		_, _ = io.WriteString(w, "{}")
	})
	for url, want := range map[string]string{
		"generic+http://%s/in?site=7&@X-Key=k":                                         "POST /in?site=7 [k] n3: back",
		"generic://%s/in?disabletls=yes&template=json&messagekey=text&$a=b&method=PUT": `PUT /in [] {"a":"b","severity":"warning","text":"back","title":"n3"}`,
		"ntfy://%s/site?scheme=http":                                                   "POST /site [n3] back",
		"gotify://%s/Aaa.bbb.ccc.ddd?disabletls=yes":                                   `"n3"`,
	} {
		url = fmt.Sprintf(url, server.Listener.Addr())
		require.NoError(t, checkURL(url), url)
		require.NoError(t, send(url, message{"n3", "back", model.SeverityWarning}), url)
		assert.Contains(t, <-requests, want)
	}
}

func TestAWebhookFollowsNoRedirect(t *testing.T) {
	_, other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	url, _ := serve(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	assert.EqualError(t, send(url, message{}), "the service answered 307 Temporary Redirect")
}

func TestTheStatusIsFoundInShoutrrrsText(t *testing.T) {
	_, server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	url := "mattermost://" + server.Listener.Addr().String() + "/" + secret + "?disabletls=yes"
	assert.EqualError(t, send(url, message{}), "the service answered 403 Forbidden")
}
