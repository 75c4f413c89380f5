package trust

import (
	"testing"

	"example.com/policyd/testkit/rig"
)

func TestAStaleFolderOutsideGitUndoesNoPush(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	second := withKey(t, company, "second")
	copyPrivate(t, company.Policy, second.Policy)
	company.Push(rig.Settings("hotfix")).OK()

	second.Push(rig.Settings("unaware")).Expect(1, "release 3 was pushed from another folder", "--overwrite")
	expectModel(t, device, "hotfix")
	second.Push(rig.Settings("hotfix")).Expect(0, "No change") // the folder has caught up
	second.Push(rig.Settings("later")).Expect(0, "Published release 4")
	company.Push(nil).Expect(1, "release 4 was pushed from another folder")
	company.Push(rig.Settings("merged"), "--overwrite").OK()

	company.Push(rig.Settings("bad")).OK()
	second.Ctl("rollback", "--yes").OK()
	company.Push(rig.Settings("mended")).OK()
	expectModel(t, device, "mended")
}

func TestACheckoutUndoesNoHotfixFromOutsideGit(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	main := newClone(t, nil)
	main.commit("moved to git")
	main.push(company.Admin).OK()
	company.Push(rig.Settings("hotfix"), "--overwrite").OK()

	main.commit("unrelated")
	main.push(company.Admin).Expect(1, "release 3 was pushed from another folder")
	expectModel(t, device, "hotfix")
	main.commit("hotfix")
	main.commit("later")
	main.push(company.Admin).Expect(0, "Published release 4")
}
