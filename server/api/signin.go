package api

import (
	"crypto/rand"
	"strings"

	"example.com/policyd/bundle"
)

// LoginPage takes the hash of a new secret. There, someone who has signed in makes that secret their token.
const LoginPage = "/cli?hash="

// LoginCode is shown by both policyctl and the browser, so that nobody approves another's login.
func LoginCode(hash bundle.Digest) string {
	return strings.ToUpper(string(hash[:4] + "-" + hash[4:8]))
}

// SecretPrefix starts every token's secret, so that scanners can find one that has leaked.
const SecretPrefix = "pdt_"

// NewSecret returns a token's secret: 130 random bits, so that a fast hash protects it.
func NewSecret() string { return SecretPrefix + rand.Text() }
