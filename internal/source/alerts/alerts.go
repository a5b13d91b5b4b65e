// Package alerts asks Prometheus which alerts fire.
package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	prommodel "github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

const (
	timeout      = 10 * time.Second
	maxAnswer    = 1 << 20
	maxRedirects = 10

	// Prometheus drops the other labels, so that an alert storm is still a small answer.
	firingQuery = `count by (alertname) (ALERTS{alertstate="firing"})`
	activeQuery = `count by (alertname) (ALERTS)`
)

// Watch reports the alerts at once and then at each interval, until ctx ends.
func Watch(ctx context.Context, cfg config.Prometheus, report func(model.Alerts)) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		alerts := Query(ctx, cfg)
		if ctx.Err() == nil {
			report(alerts)
		}
	}, time.Duration(cfg.Interval))
}

// Query returns the sorted names of the alerts that pass the filters. Any
// failure sets Err and leaves Known false. With no URL, none fire.
func Query(ctx context.Context, cfg config.Prometheus) model.Alerts {
	if cfg.URL == "" {
		return model.Alerts{Known: true}
	}
	names, err := matchingAlerts(ctx, cfg)
	if err != nil {
		return model.Alerts{Err: err.Error()}
	}
	return model.Alerts{Known: true, Firing: names}
}

func matchingAlerts(ctx context.Context, cfg config.Prometheus) (names []string, err error) {
	// config.Parse has checked these three.
	ignore := regexp.MustCompile(cfg.Ignore)
	only := regexp.MustCompile(cfg.Only)
	address, _ := url.Parse(cfg.URL)

	query := firingQuery
	if cfg.Pending {
		query = activeQuery
	}
	samples, err := queryVector(ctx, *address, query)
	if err != nil {
		return nil, fmt.Errorf("ask Prometheus at %s: %.200s", address.Host, phrase.WithoutURL(err).Error())
	}
	for _, sample := range samples {
		name := string(sample.Metric[prommodel.AlertNameLabel])
		if only.MatchString(name) && (cfg.Ignore == "" || !ignore.MatchString(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func queryVector(ctx context.Context, address url.URL, query string) (prommodel.Vector, error) {
	// The client posts the query, and a redirect drops the body. So the URL has it too.
	parameters := address.Query()
	parameters.Set("query", query)
	address.RawQuery = parameters.Encode()
	web, webErr := httpclient.New(httpclient.Options{Timeout: timeout, MaxRedirects: maxRedirects})
	endpoints, apiErr := api.NewClient(api.Config{Address: address.String()})
	if err := cmp.Or(webErr, apiErr); err != nil {
		return nil, err
	}
	result, warnings, _, err := promv1.NewAPI(client{endpoints, web}).Query(ctx, query, time.Time{})
	samples, isVector := result.(prommodel.Vector)
	switch {
	case err != nil:
		return nil, err
	case !isVector:
		return nil, errors.New("the answer is not the result of a query")
	case len(warnings) > 0: // such as a store that Thanos could not reach
		return nil, fmt.Errorf("the answer may be partial: %s", strings.Join(warnings, "; "))
	}
	return samples, nil
}

// client takes its URLs from Prometheus's own, which would read an answer of any size.
type client struct {
	api.Client
	web *httpclient.Client
}

func (c client) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	answer, err := c.web.Fetch(request.WithContext(ctx), maxAnswer)
	return &http.Response{StatusCode: answer.Status}, answer.Body, err
}
