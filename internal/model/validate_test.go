package model

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersions(t *testing.T) {
	for _, version := range []string{
		"2", "12.1.0-kvm-amd64", "v1.33.1+k3s1", "1:2.3~rc1", "41.20250101.3.0", "2.0 LTS", "24.04.1 LTS (Noble Numbat)", "1.0^git3_x", "édition-2",
	} {
		assert.NoError(t, Request{Kind: KindUpdate, Params: Params{Version: version}}.Validate())
	}
	for _, version := range []string{
		"-rf", "--help", "2 --force", "+x", "@file", ".", "..", "2 ..", "~", "/etc/shadow", "../2", "a/b", `a\b`,
		"2*", "2 [a-z]", "$(id)", "2;id", "2`id`", "2 of=disk", "2\n", "https://me:SECRET@host/2",
	} {
		err := Request{Kind: KindUpdate, Params: Params{Version: version}}.Validate()
		if assert.Error(t, err, version) {
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}
}

func TestAnOrderedImagesURLHoldsNoSecret(t *testing.T) {
	validate := func(address string) error {
		return Request{Kind: KindUpdate, Params: Params{Version: "2", Image: OperatorsImage(address, strings.Repeat("a", 64))}}.Validate()
	}
	for _, address := range []string{"https://host/os@2.img", "http://host:8080/get?version=2&raw=true", "https://host?by=me@example.com"} {
		assert.NoError(t, validate(address))
	}
	for _, address := range []string{
		"https://me:SECRET@host/os", "HTTP://SECRET@host/os", "https://host/os?token=SECRET", "https://host/os?ref=main&private_token=SECRET",
		"https://host/os?X-Amz-Expires=60&X-Amz-Signature=SECRET", "https://host/os?sv=2024&sig=SECRET", "https://host/os?apiKey=SECRET",
	} {
		err := validate(address)
		if assert.ErrorContains(t, err, "credentialsFile", address) {
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}
}
