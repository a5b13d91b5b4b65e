package image

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

const maxCredentialsSize = 64 << 10

var (
	errSecretOverHTTP = errors.New("its URL has a password or a token, which is sent only over https://")

	// A token has a colon only after the word Bearer, since it would else be a user and a password.
	tokenSyntax = regexp.MustCompile(`^(?:(?i:bearer) +([!-~]+)|([!-9;-~]+))$`)
)

// Authorization reads a source's credentials file, and returns the header that it stands for. No error repeats its content.
func Authorization(path string) (string, error) {
	data, err := textfile.ReadText(path, maxCredentialsSize)
	if err != nil {
		return "", fmt.Errorf("credentialsFile: %w", err)
	}
	line := strings.TrimSpace(string(data))
	if token := tokenSyntax.FindStringSubmatch(line); token != nil {
		return "Bearer " + token[1] + token[2], nil
	}
	if !strings.Contains(line, ":") || strings.ContainsFunc(line, unicode.IsControl) {
		return "", fmt.Errorf("credentialsFile: %s must hold one line, which is user:password or a token", path)
	}
	return basic(line), nil
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
