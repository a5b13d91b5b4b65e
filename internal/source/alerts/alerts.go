// Package alerts asks Prometheus which alerts fire.
package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	timeout         = 10 * time.Second
	maxAnswer       = 1 << 20
	defaultInterval = time.Minute

	// Prometheus drops the other labels, so that an alert storm is still a small answer.
	firingQuery = `count by (alertname) (ALERTS{alertstate="firing"})`
	activeQuery = `count by (alertname) (ALERTS)`
)

// Watch reports the alerts at once and then at each interval, until ctx ends.
func Watch(ctx context.Context, cfg config.Prometheus, report func(model.Alerts)) {
	if cfg.Interval <= 0 {
		cfg.Interval = defaultInterval
	}
	ticker := time.NewTicker(cfg.Interval)
	defer ticker.Stop()
	for {
		alerts := Query(ctx, cfg)
		if ctx.Err() != nil {
			return
		}
		report(alerts)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Query returns the sorted names of the alerts that pass the filters. Any
// failure sets Err and leaves Known false. With no URL, none fire.
func Query(ctx context.Context, cfg config.Prometheus) model.Alerts {
	if cfg.URL == "" {
		return model.Alerts{Known: true}
	}
	names, err := query(ctx, cfg)
	if err != nil {
		return model.Alerts{Err: err.Error()}
	}
	return model.Alerts{Known: true, Firing: names}
}

func query(ctx context.Context, cfg config.Prometheus) ([]string, error) {
	ignore, err := regexp.Compile(cfg.Ignore)
	if err != nil {
		return nil, fmt.Errorf("holds.prometheus.ignore: %w", err)
	}
	only, err := regexp.Compile(cfg.Only)
	if err != nil {
		return nil, fmt.Errorf("holds.prometheus.only: %w", err)
	}
	base, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, errors.New("holds.prometheus.url is not a URL") // the error would repeat a password
	}
	target := base.JoinPath("api/v1/query")
	values := target.Query()
	values.Set("query", firingQuery)
	if cfg.Pending {
		values.Set("query", activeQuery)
	}
	target.RawQuery = values.Encode()

	names, err := fetch(ctx, target)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		return nil, fmt.Errorf("ask Prometheus at %s: %w", base.Host, err)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !only.MatchString(name) || cfg.Ignore != "" && ignore.MatchString(name)
	})
	slices.Sort(names)
	return slices.Compact(names), nil
}

type answer struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Data     struct {
		ResultType string `json:"resultType"`
		Result     []struct {
			Metric struct {
				AlertName string `json:"alertname"`
			} `json:"metric"`
		} `json:"result"`
	} `json:"data"`
}

func fetch(ctx context.Context, target *url.URL) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return nil, err
	}

	var got answer
	err = json.Unmarshal(body, &got)
	switch {
	case got.Error != "":
		return nil, fmt.Errorf("%s: %.200s", response.Status, got.Error)
	case response.StatusCode != http.StatusOK:
		return nil, errors.New(response.Status)
	case len(body) > maxAnswer:
		return nil, errors.New("the answer is larger than 1 MiB")
	case err != nil, got.Status != "success", got.Data.ResultType != "vector":
		return nil, errors.New("the answer is not the result of a query")
	case len(got.Warnings) > 0: // such as a store that Thanos could not reach
		return nil, fmt.Errorf("the answer may be partial: %.200s", strings.Join(got.Warnings, "; "))
	}
	for _, sample := range got.Data.Result {
		names = append(names, sample.Metric.AlertName)
	}
	return names, nil
}
