package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const maxURLLength = 2048

// SecretURLPattern matches a URL that has a user, or a parameter whose name says that it is
// a secret. The NodeOperation's CRD has the same pattern.
const SecretURLPattern = `(?i)^[^/]*//[^/?#]*@|[?&][^&=]*(token|secret|pass|passwd|password|key|auth|sig|signature|credential)=`

var secretURL = regexp.MustCompile(SecretURLPattern)

// HasSecret reports whether a URL plainly holds a password or a token.
func HasSecret(address string) bool { return secretURL.MatchString(address) }

// Validate refuses an operator's request whose parts do not go together.
func (r Request) Validate() error {
	operation := r.Kind.Traits().Operation
	switch {
	case r.Kind.Traits().Kind == "":
		return fmt.Errorf("there is no request of the kind %.40q", r.Kind)
	case r.Overrides.WithoutAPI && operation != ds.Reboot && operation != ds.Shutdown:
		return fmt.Errorf("the %s needs the API; --without-api is for reboot and shutdown", r.Kind.Name())
	case r.Deadline != 0 && r.Kind != KindUrgentShutdown:
		return errors.New("only a shutdown takes a deadline")
	case r.Deadline <= 0 && r.Kind == KindUrgentShutdown:
		return errors.New("the deadline is in the past")
	case r.Version != "" && r.Kind != KindUpdate:
		return errors.New("only an update takes a version")
	case r.Version == "" && r.Kind == KindUpdate:
		return errors.New("an update needs a version")
	case r.Version != "":
		return cmp.Or(CheckVersion(r.Version), r.validateImage())
	}
	return r.validateImage()
}

// OperatorsImage is the image at that address, either part of which an operator may have left out.
func OperatorsImage(address, sum string) Image {
	image := Image{SHA256: strings.ToLower(sum)}
	if address != "" {
		image.URLs = []string{address}
	}
	return image
}

// validateImage does not repeat the URL, which may hold a secret.
func (r Request) validateImage() error {
	if !r.Image.IsNamed() {
		return nil
	}
	imageURL := r.Image.URL()
	address, urlErr := url.Parse(imageURL)
	sum, sumErr := hex.DecodeString(r.Image.SHA256)
	switch {
	case r.Kind != KindUpdate:
		return errors.New("only an update takes an image")
	case imageURL == "" || r.Image.SHA256 == "":
		return errors.New("an image needs both its URL and its SHA-256 sum")
	case len(imageURL) > maxURLLength:
		return fmt.Errorf("the image's URL is longer than %d characters", maxURLLength)
	case HasSecret(imageURL):
		return errors.New("the image's URL has a user, a password or a token, which others could read; " +
			"take it out, and give the entry of images.sources a credentialsFile")
	case urlErr != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return errors.New("the image's URL must start with http:// or https://, and name a host")
	case sumErr != nil || len(sum) != sha256.Size:
		return fmt.Errorf("%.80q is not a SHA-256 sum, which has 64 hexadecimal digits", r.Image.SHA256)
	}
	return nil
}
