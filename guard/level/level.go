// Package level says which compiled policies this build of policy-guard understands.
package level

// Current rises whenever a release may ask something of policy-guard that older ones would get wrong.
const Current = 1
