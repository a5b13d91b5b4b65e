package notify

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/googlechat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/matrix"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/rocketchat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/zulip"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushover"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// service is the part of shoutrrr's types.Service that is used.
type service interface {
	Initialize(*url.URL, types.StdLogger) error
	Send(message string, params *types.Params) error
}

// services stands in for shoutrrr's router, which links its smtp, logger and
// generic services. Each of those executes text templates, so the linker would
// keep every method of every Kubernetes type, and the binary would grow by half.
func services() map[string]service {
	return map[string]service{
		"discord": &discord.Service{}, "googlechat": &googlechat.Service{}, "gotify": &gotify.Service{},
		"matrix": &matrix.Service{}, "mattermost": &mattermost.Service{}, "ntfy": &ntfy.Service{},
		"opsgenie": &opsgenie.Service{}, "pagerduty": &pagerduty.Service{}, "pushover": &pushover.Service{},
		"rocketchat": &rocketchat.Service{}, "slack": &slack.Service{}, "teams": &teams.Service{},
		"telegram": &telegram.Service{}, "zulip": &zulip.Service{},
		"generic": &webhook{}, "generic+http": &webhook{}, "generic+https": &webhook{},
	}
}

func serviceFor(rawURL string) (service, *url.URL, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return nil, nil, errors.New("this is not a URL")
	}
	known := services()
	s, ok := known[parsed.Scheme]
	if !ok {
		return nil, nil, fmt.Errorf("the URL names no known service: use generic+https:// for a webhook, or one of %s",
			strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return s, parsed, nil
}

func checkURL(rawURL string) error {
	s, parsed, err := serviceFor(rawURL)
	if err != nil {
		return err
	}
	if parsed.Scheme == "matrix" { // Initialize would log in
		return nil
	}
	if err := catchPanic(func() error { return s.Initialize(parsed, nil) }); err != nil {
		return fmt.Errorf("this is not a valid %s URL: shoutrrr's manual gives the form", parsed.Scheme)
	}
	return nil
}

// send makes a new service each time, since one that hangs on an earlier message is still in use.
func send(rawURL string, m message) error {
	s, parsed, err := serviceFor(rawURL)
	if err != nil {
		return err
	}
	params := types.Params{types.TitleKey: m.title}
	body := m.body
	if slices.Contains([]string{"googlechat", "matrix", "mattermost", "pagerduty", "rocketchat", "zulip"}, parsed.Scheme) { // these have no title
		params = types.Params{}
		body = m.title + ": " + m.body
	}
	if hook, ok := s.(*webhook); ok {
		hook.severity = m.severity
	}
	return cause(catchPanic(func() error {
		if err := s.Initialize(parsed, nil); err != nil {
			return err
		}
		return s.Send(body, &params)
	}))
}

// catchPanic keeps a fault in a service's code from ending a drain.
func catchPanic(f func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the service panicked")
		}
	}()
	return f()
}

// refusal is the HTTP status with which a service has answered.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprintf("the service answered %d %s", int(r), http.StatusText(int(r)))
}

// cause describes err in our own words, so that no part of a URL can be in it.
func cause(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server's certificate is not trusted")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return errors.New("timed out")
	}
	if refused, ok := refusalInText(err); ok {
		return refused
	}
	return errors.New("the service did not take it; try the URL with `shoutrrr send` for details")
}

// refusalInText reads an error's text, since shoutrrr's services give the status in no other way, and most take no
// HTTP client that could note it. Only the wording of a log line depends on this.
func refusalInText(err error) (refused refusal, found bool) {
	for code := http.StatusMultipleChoices; code <= http.StatusNetworkAuthenticationRequired; code++ {
		if text := http.StatusText(code); text != "" && strings.Contains(err.Error(), fmt.Sprint(code, " ", text)) {
			return refusal(code), true
		}
	}
	return 0, false
}
