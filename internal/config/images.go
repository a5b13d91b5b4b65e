package config

import (
	"encoding/json"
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
	// With no Sources, no image is downloaded.
	Sources         []ImageSource `yaml:"sources"`
	CAFile          string        `yaml:"caFile"`
	RateLimit       ByteRate      `yaml:"rateLimit"`
	KeepFreePercent Int           `yaml:"keepFreePercent"`
	StallTimeout    Duration      `yaml:"stallTimeout"`
}

// ImageSource is a URL at or below which images may lie. It can be written as that URL alone.
type ImageSource struct {
	URL             string `yaml:"url"`
	CredentialsFile string `yaml:"credentialsFile"`
}

// imageSourceFields is ImageSource without its methods.
type imageSourceFields ImageSource

// UnmarshalYAML takes a function and not a node, because decoding a node would forget KnownFields.
func (s *ImageSource) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&s.URL) == nil {
		return nil
	}
	return unmarshal((*imageSourceFields)(s))
}

// UnmarshalJSON takes both spellings too, since a stored configuration may have either.
func (s *ImageSource) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.URL) == nil {
		return nil
	}
	return json.Unmarshal(data, (*imageSourceFields)(s))
}

func defaultImages() Images {
	// With less than a tenth of its disk free, a stock kubelet evicts pods.
	return Images{KeepFreePercent: 10, StallTimeout: Duration(time.Minute)}
}

func (c *checker) images(images *Images) {
	for i := range images.Sources {
		c.imageSource(index("images.sources", i), &images.Sources[i])
	}
	c.path("images.caFile", &images.CAFile)
	if percent := images.KeepFreePercent; percent < 0 || percent > 99 {
		c.fail("images.keepFreePercent", "must be from 0 to 99, not %d", percent)
	}
}

// imageSource refuses the parts of a URL that would look like a rule, and be none.
func (c *checker) imageSource(key string, source *ImageSource) {
	c.path(key+".credentialsFile", &source.CredentialsFile)
	if c.keys.line(key+".url") > 0 || source.CredentialsFile != "" {
		key += ".url"
	}
	c.required(key, source.URL)
	c.httpURL(key, source.URL)
	u, err := url.Parse(source.URL)
	switch {
	case err != nil: // httpURL has reported it
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		c.fail(key, "give only the scheme, host and path; a password or a token belongs in the source's credentialsFile")
	case strings.Contains(source.URL, "*"):
		c.fail(key, "* is not a wildcard; name each host, and end the path at the folder that holds the images")
	case source.CredentialsFile != "" && u.Scheme != "https":
		c.fail(key, "a source with a credentialsFile must start with https://, or the network would see the credentials")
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
