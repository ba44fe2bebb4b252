//! Overrides, the ledger, and a store or a policy that is broken.

use super::*;

#[test]
fn the_humans_override_is_for_exactly_that_content_and_holds_at_push() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "hot fix\n");
    says(&shop.docket(&["gate", "--override", "I say so"]).failed(), &["Only the human"]);
    shop.human(&["gate", "--override", " "]).failed();
    shop.human(&["gate", "--override", "The shop is down"]).ok();
    shop.stage("list.txt", "hot fix, and more\n");
    shop.commit().failed();
    shop.stage("list.txt", "hot fix\n");
    shop.commit().ok();
    shop.push().ok();
    assert_eq!(column(&shop.why("HEAD")["overrides"], "reason"), json!(["The shop is down"]));
    says(&shop.docket(&["why", "HEAD"]).ok(), &["list.txt: overridden", "The shop is down"]);
    shop.land("list.txt", LIST);
    shop.stage("list.txt", "hot fix\n");
    assert_eq!(shop.refused(&[]), json!({"list.txt": "spent"}));

    shop.sneak("one.txt", "one\n");
    shop.sneak("two.txt", "two\n");
    shop.human(&["gate", "HEAD~2..HEAD~1", "--override", "Vendored"]).ok();
    assert_eq!(shop.refused(&["origin/main..HEAD"]), json!({"two.txt": "unreviewed"}));
    shop.git("push origin HEAD~1:main").ok();
}

#[test]
fn ledger_exports_need_no_review_but_the_ledger_must_be_valid() {
    let mut shop = Shop::new();
    shop.author.ok("open_goal", json!({"title": "Sell pears", "criteria": ["They sell"]}));
    shop.docket(&["ledger", "export"]).ok();
    shop.commit().ok();
    shop.author.ok("update_goal", json!({"goal_id": "TRK-001", "title": "Sell more pears"}));
    shop.push().ok();

    let path = ".docket/ledger/TRK-001.json";
    let forged = shop.repo.read(path).replace(r#""open""#, r#""complete""#);
    shop.stage(path, &forged);
    assert_eq!(shop.refused(&[]), json!({path: "unreviewed"}));
    says(&shop.human(&["ledger", "import", "--theirs", path]).failed(), &["not valid"]);
    shop.docket(&["ledger", "export"]).ok();
    says(&shop.commit().failed(), &["TRK-001", "record_evidence", "validate_ledger"]);
    shop.human(&["gate", "--override", "Evidence comes on Monday"]).ok();
    shop.commit().ok();
    assert_eq!(column(&shop.why("HEAD")["overrides"], "reason"), json!(["Evidence comes on Monday"]));
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.approve("staged");
    says(&shop.commit().failed(), &["ledger is not valid"]);
}

#[test]
fn a_broken_policy_or_a_damaged_store_lets_nothing_through() {
    let mut shop = Shop::new();
    shop.stage("list.txt", "one\n2\nthree\n");
    shop.approve("staged");
    shop.author.disconnect();
    shop.reviewer.disconnect();
    let component = workspace().join("target/wasm32-wasip2/component/faulty_policy.wasm");
    shop.human(&["policy", "use", component.to_str().unwrap()]).ok();
    let store = rusqlite::Connection::open(shop.home.file()).unwrap();
    store.execute("UPDATE components SET content = x'00'", []).unwrap();
    says(&shop.commit().failed(), &["policy"]);
    shop.human(&["policy", "reset"]).ok();
    shop.docket(&["gate"]).ok();
    store.execute("UPDATE blobs SET content = CAST(replace(content, '+2', '+3') AS BLOB)", []).unwrap();
    shop.stage("list.txt", "one\n3\nthree\n");
    says(&shop.commit().failed(), &["is damaged", "docket doctor"]);
}

fn files_under(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read =
        |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![(path.clone(), fs::read(path).unwrap())] };
    paths.into_iter().flat_map(read).collect()
}

#[test]
fn checking_changes_nothing_in_the_repository_or_the_records() {
    let mut shop = Shop::new();
    shop.git("switch -c topic").ok();
    shop.land("long.txt", numbered(&[(3, "theirs")]));
    shop.git("switch main").ok();
    shop.land("long.txt", numbered(&[(25, "ours")]));
    shop.git("merge --no-commit topic").ok();
    shop.stage("long.txt", "neither\n");
    shop.git("prune").ok();
    let before = (files_under(shop.repo.path()), records(&shop.home));
    shop.docket(&["gate"]).failed();
    shop.docket(&["gate", "origin/main..topic"]).ok();
    shop.why("HEAD");
    assert!((files_under(shop.repo.path()), records(&shop.home)) == before);
}

#[test]
fn a_refusal_by_the_wrong_store_names_that_store() {
    let (shop, other) = (Shop::new(), home());
    shop.stage("list.txt", "changed\n");
    assert!(!shop.docket(&["gate"]).failed().contains("DOCKET_HOME"));
    let refusal = Run::of(other.command(&["gate"]).current_dir(shop.repo.path())).failed();
    assert!(refusal.contains(&format!("The store in {} has nothing", other.path().display())), "{refusal}");
}
