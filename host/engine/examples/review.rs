//! Embeds the engine, and takes one review from proposal to close in a temporary home.

use std::error::Error;

use docket_engine::base::home::Home;
use docket_engine::service::identity::{Caller, Identity};
use docket_engine::service::reviews::{self, CloseReview, CreateReview, ReviewClaim, SubmitVerdict};
use docket_engine::service::{Claim, Diff, Docket, Options, Request};

const DIFF: &str = "--- /dev/null\n+++ b/greeting.txt\n@@ -0,0 +1 @@\n+hello\n";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let docket = Docket::open(Home::locate(Some(home.path().into()))?, Options::default());
    // With no directory, a caller is in the default project and its diffs are only parsed.
    let call =
        |name: &str, role| Request::new(docket.clone(), Caller::new(Identity::Agent(name.into()), role, None)).enter();

    let proposal = CreateReview { intent: Some("Greet".into()), diff: Some(Diff(DIFF.into())), ..Default::default() };
    let proposed = reviews::propose(call("author", "lead").await?, proposal).await?.review;
    println!("author proposes: {}", proposed.status);

    let ReviewClaim::Taken(claimed) = reviews::claim(call("checker", "reviewer").await?, Claim::default()).await?
    else {
        return Err("there was no review to claim".into());
    };
    println!("checker claims {:?}: {}", claimed.intent, claimed.review.status);

    let verdict =
        SubmitVerdict { review_id: claimed.review.review_id, verdict: "approved".into(), ..Default::default() };
    let judged = reviews::judge(call("checker", "reviewer").await?, verdict).await?.review;
    println!("checker judges: {}", judged.status);

    let closing = CloseReview { review_id: proposed.review_id, closer_role: None };
    let closed = reviews::close(call("author", "lead").await?, closing).await?.review;
    println!("author closes: {}", closed.status);

    docket.close().await;
    assert_eq!([judged.status, closed.status], ["approved", "closed"]);
    Ok(())
}
