package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/internal/display"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/trust"
)

func offboardCommand() *cobra.Command {
	var lower, noToken bool
	var tokens []string
	cmd := keyChangeCommand("offboard NAME", "Revoke every key and API token of an admin who has left", 1, func(c *keyChange, args []string) (string, error) {
		name, current := args[0], c.repo.Roots.Latest()
		removed := map[trust.KeyRole]int{}
		for _, key := range c.keys {
			if key.Name == "" || !strings.EqualFold(key.Name, name) {
				continue
			}
			if key.Held != "" {
				return "", problem.New("usage", "have another admin run this", "%s is in your own home", current.KeyLabel(key.Role, key.ID))
			}
			if err := c.root.Remove(key.Role, key.ID); err != nil {
				return "", err
			}
			removed[key.Role]++
		}
		if c.retires = len(removed) > 0; !c.retires {
			return "", problem.New("usage", "policyctl keys lists the names; policyctl tokens revoke ends a token", "no key has the name %q", name)
		}
		for kind, count := range removed {
			if role := current.Role(kind); lower {
				c.root.SetThreshold(kind, max(1, min(role.Threshold, len(role.KeyIDs)-count)))
			}
		}
		return "Offboard " + name, c.findTokens(name, tokens, noToken)
	})
	cmd.Flags().BoolVar(&lower, "lower-threshold", false, "if too few keys would remain, require only those")
	cmd.Flags().StringArrayVar(&tokens, "token", nil, "also revoke the API tokens with this `NAME` or id; repeat it for more")
	cmd.Flags().BoolVar(&noToken, "no-token", false, "go on though no API token is revoked, as they hold none")
	return lastGoodFlag(cmd)
}

// findTokens picks the API tokens in force that have an admin's name, and those that others names.
// It is an error to find none, unless the admin is said to have none.
func (c *keyChange) findTokens(name string, others []string, hasNone bool) error {
	if c.repo.Static() {
		return nil
	}
	inForce, err := admin.Get[[]api.Token](c.cmd.Context(), c.session, api.TokensPath)
	if err != nil {
		return err
	}
	inForce = slices.DeleteFunc(inForce, func(t api.Token) bool { return t.Role == api.Joiner || !t.InForce(time.Now()) })
	matches := func(t api.Token, word string) bool { return t.ID == word || strings.EqualFold(t.Name, word) }
	for _, word := range others {
		if !slices.ContainsFunc(inForce, func(t api.Token) bool { return matches(t, word) }) {
			return noSuchToken(word, inForce)
		}
	}
	for _, token := range inForce {
		if matches(token, name) || slices.ContainsFunc(others, func(word string) bool { return matches(token, word) }) {
			c.tokens = append(c.tokens, token)
			fmt.Fprintf(c.cmd.OutOrStdout(), "  revoke API token %s\n", display.Text(tokenLabel(token)))
		}
	}
	if len(c.tokens) == 0 && !hasNone {
		return noSuchToken(name, inForce)
	}
	return nil
}

func noSuchToken(name string, inForce []api.Token) error {
	var labels []string
	for _, token := range inForce {
		if token.Role.Allows(api.Publisher) {
			labels = append(labels, tokenLabel(token))
		}
	}
	return problem.New("usage", "pass --token with the name or id of each that they hold, or --no-token if they hold none",
		"no API token in force has the name %q, so nothing was changed; admin and publisher tokens in force: %s", name, cmp.Or(strings.Join(labels, ", "), "none"))
}

func tokenLabel(t api.Token) string { return fmt.Sprintf("%s (%s, id %s)", t.Name, t.Role, t.ID) }

func (c *keyChange) revokeTokens() error {
	for _, token := range c.tokens {
		if _, err := c.repo.RevokeToken(c.cmd.Context(), token.ID); err != nil {
			return fmt.Errorf("token %s is still in force: %w", token.ID, err)
		}
		fmt.Fprintf(c.cmd.OutOrStdout(), "Revoked token %s (%s).\n", display.Text(token.ID), display.Text(token.Name))
	}
	return nil
}
