package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTrustedUsersAreNamesOrNumbers(t *testing.T) {
	cfg, err := Parse("test.yaml", []byte(`trustedUsers: [no-such-user, 998, "1000"]`))
	require.NoError(t, err)
	assert.Equal(t, []User{"no-such-user", "998", "1000"}, cfg.TrustedUsers)

	for _, bad := range []string{`""`, `-1`, `4294967296`, `"1000:1000"`, `"a b"`, `"*"`} {
		_, err := Parse("test.yaml", []byte("trustedUsers: ["+bad+"]"))
		assert.ErrorContains(t, err, "trustedUsers[0]: ", bad)
	}
}
