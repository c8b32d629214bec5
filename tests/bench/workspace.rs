//! An item's own time, beside the least that git takes for the same.

use std::fs;

use crate::measure::{Target, compare, once, side_by_side};
use crate::support::*;

pub fn run() {
    for (files, runs, target) in [(50_000, 5, Target::Within(1.5)), (500, 15, Target::Unset)] {
        let home = Home::with_script("echo more >> README");
        home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[gc]\nauto = 0\n");
        for number in 0..files {
            let folder = home.path(&format!("work/package-{}/module-{}", number / 1000, number / 25));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(format!("file-{number}.txt")), format!("line of file {number}\n").repeat(40))
                .unwrap();
        }
        let home = home.with_commit();
        home.git(&["gc", "-q"]);
        let timed = |script: &str| {
            // Otherwise each run pays for writing out the one before.
            home.program("sync").finish().success();
            once(home.program("sh").args(["-ec", script]).arg(launcher()))
        };
        let item = "$0 autopilot add --cli fake --prompt work --check true; $0 autopilot run --foreground --until-idle";
        let git =
            "git worktree add -q -b by-git-$$ ../by-git-$$; cd ../by-git-$$; echo more >> README; git commit -qam work";
        let times = side_by_side(runs, || timed(item), || timed(git));
        home.items().iter().for_each(|item| assert_item(item, "done", ""));
        compare(
            &format!("An item, from `add` to `done`, in {files} files"),
            "`worktree add` and `commit -a`",
            times,
            target,
        );
    }
}
