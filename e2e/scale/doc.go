// Package scale puts real servers, alone and as replicas, under load and through failures.
package scale
