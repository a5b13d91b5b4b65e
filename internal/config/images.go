package config

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Images says from where, and how, the node downloads an update's image.
type Images struct {
	// Sources are URL prefixes. With none, no image is downloaded.
	Sources         []string `yaml:"sources"`
	CAFile          string   `yaml:"caFile"`
	RateLimit       ByteRate `yaml:"rateLimit"`
	KeepFreePercent Int      `yaml:"keepFreePercent"`
	StallTimeout    Duration `yaml:"stallTimeout"`
}

func defaultImages() Images {
	// With less than a tenth of its disk free, a stock kubelet evicts pods.
	return Images{KeepFreePercent: 10, StallTimeout: Duration(time.Minute)}
}

func (c *checker) images(images *Images) {
	for i, source := range images.Sources {
		c.imageSource(index("images.sources", i), source)
	}
	c.path("images.caFile", &images.CAFile)
	if percent := images.KeepFreePercent; percent < 0 || percent > 99 {
		c.fail("images.keepFreePercent", "must be from 0 to 99, not %d", percent)
	}
}

// imageSource refuses the parts of a URL that would look like a rule, and be none.
func (c *checker) imageSource(key, source string) {
	c.required(key, source)
	c.httpURL(key, source)
	u, err := url.Parse(source)
	switch {
	case err != nil: // httpURL has reported it
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		c.fail(key, "give only the scheme, host and path; a password or a query belongs in the image's own URL")
	case strings.Contains(source, "*"):
		c.fail(key, "* is not a wildcard; name each host, and end the path at the folder that holds the images")
	}
}

// ByteRate is a number of bytes a second. Zero means no limit.
type ByteRate int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (r *ByteRate) UnmarshalYAML(n *yaml.Node) error { return decodeScalar(n, r, parseByteRate) }

// rateSyntax leaves out Mb, which people write for both bits and bytes.
var rateSyntax = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?) *([kKMG]i?)?(B|bit)(?:/s)?$`)

func parseByteRate(text string) (ByteRate, error) {
	if text == "0" {
		return 0, nil
	}
	parts := rateSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%s is not a rate, such as 500kB/s, 2MiB/s or 20Mbit/s", show(text))
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // the syntax admits only numbers
	prefixes := map[string]float64{"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30}
	bytes := number * prefixes[strings.ToUpper(parts[2])]
	if parts[3] == "bit" {
		bytes /= 8
	}
	if bytes > 0 && bytes < 1 {
		return 0, fmt.Errorf("%s is less than one byte a second", show(text))
	}
	return ByteRate(bytes), nil
}
