// Package trust tests keys, credentials, networks and recovery through the real binaries.
package trust
