//! The tools that are always on.

use serde_json::{Value, json};

use super::arguments::{Nothing, arguments};
use super::call::CONNECTION_LASTS;
use super::{Request, Tool, inbox, put};
use crate::caller::Whereabouts;
use crate::clock;
use crate::docket::Docket;
use crate::failure::{Failure, Result, STORE_CORRUPT};
use crate::project::{Found, Resolved, Resolver, parse_directory};
use crate::store::{Filter, Integrity, Kind, Scope, View};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::bare("status", "Your project, identity and role, counts of open work, and the store's health.", status)
            .shows(&["project", "project_id"]),
        Tool::new(
            "inbox",
            "What you hold and what awaits you, each with its next step. Call it first, and after losing context.",
            inbox::inbox,
        )
        .shows(&["caller_id"]),
        Tool::bare(
            "set_working_directory",
            "Call on entering another repository or worktree: it picks your project and tree.",
            set_working_directory,
        ),
        Tool::bare("reconnect", "Check the store again after a repair.", reconnect),
        super::custom::tool(),
    ]
}

pub fn store_health(docket: &Docket) -> Value {
    let holder = docket.store.lease_holder();
    let integrity = docket.store.integrity();
    let mut health = match &integrity {
        Integrity::Ok { checked_at } => json!({"integrity": "ok", "checked_at": clock::iso(*checked_at)}),
        Integrity::Unchecked(reason) => json!({"integrity": "unchecked", "reason": reason}),
        Integrity::Busy => json!({"integrity": "busy"}),
        Integrity::Corrupt(_) => json!({"integrity": "corrupt"}),
    };
    let is_locked_out = holder.is_some() && !matches!(integrity, Integrity::Corrupt(_));
    health["state"] = if is_locked_out { "busy".into() } else { health["integrity"].clone() };
    put(&mut health, "writer", holder);
    put(&mut health, "problem", docket.store.require_sound().err().map(|failure| failure.to_json()));
    health
}

fn open_counts(view: &View, kind: Kind) -> Result<Value> {
    let mut counts = json!({});
    for lane in view.lanes(&Filter::open(kind))? {
        counts[&lane.status] = (counts[&lane.status].as_u64().unwrap_or(0) + lane.count).into();
    }
    Ok(counts)
}

fn describe_project(Resolved { found, tier, scope, is_pinned, .. }: &Resolved) -> Value {
    let mut project = json!({"name": found.project.name, "id": found.project.id, "tier": tier, "tree": found.tree.as_ref().map(|tree| tree.to_string_lossy())});
    put(&mut project, "pinned", is_pinned);
    put(&mut project, "hub", *tier == "default" && *scope != Scope::of(found.project.key));
    project
}

async fn status(request: Request, _: Nothing) -> Result<Value> {
    let Request { docket, actor, .. } = &request;
    docket.store.refresh();
    let mut reply = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "you": {"id": actor.party.id, "name": actor.alias, "role": actor.role, "known_by": actor.party.known_by},
    });
    let work = async {
        let resolved = request.resolve().await?;
        let counts = docket.store.peek(&resolved.scope, |view| {
            Ok(json!({"reviews": open_counts(view, Kind::Review)?, "tasks": open_counts(view, Kind::Task)?, "ledger": super::ledger::reading::open_counts(view)?}))
        })?;
        Ok::<_, Failure>((resolved, counts))
    };
    match work.await {
        Ok((resolved, counts)) => {
            reply["project"] = describe_project(&resolved);
            super::merge(&mut reply, counts);
        }
        Err(failure) if failure.is(STORE_CORRUPT) => {}
        Err(failure) if docket.store.ready().await.is_err() => reply["problem"] = failure.to_json(),
        Err(failure) => return Err(failure),
    }
    docket.store.settle().await;
    reply["store"] = store_health(docket);
    Ok(reply)
}

async fn reconnect(request: Request, _: Nothing) -> Result<Value> {
    request.docket.store.recheck().await;
    Ok(json!({"store": store_health(&request.docket)}))
}

arguments! {
    struct SetWorkingDirectory {
        directory: String = "Absolute path",
    }
}

async fn set_working_directory(
    request: Request,
    SetWorkingDirectory { directory }: SetWorkingDirectory,
) -> Result<Value> {
    let Request { docket, caller, .. } = &request;
    let directory = parse_directory(&directory).ok_or_else(|| {
        Failure::invalid("directory is not an absolute path.", "Pass the full path, or a file:// URI.")
    })?;
    request.require_store().await?;
    let (place, found) = docket.store.peek(&Scope::Everything, |view| {
        let resolver = Resolver::new(docket, view, caller, Some(&directory));
        let place = docket.places.get(&directory);
        let found = place
            .clone()
            .and_then(|place| Found::at_place(view, &place)?.map_or_else(|| Found::default_project(view), Ok));
        let found = resolver.or_else(|_| Resolver::new(docket, view, caller, None))?.admit(found)?;
        Ok((place?, found))
    })?;
    let (shown, project) = (place.directory.to_string_lossy().into_owned(), found.project.clone());
    match &caller.whereabouts {
        Whereabouts::Process(current) => {
            // Registering only lets others name the project by its id, so a locked store is no obstacle.
            if found.needs_registering {
                let _ = docket.store.write(move |tx| found.register(tx)).await;
            }
            *current.lock() = Some(place.directory.clone());
        }
        Whereabouts::Store { session } => {
            let connection = request.connection(session.as_ref()).ok_or_else(|| {
                let hint = "Pass project on each call, or put ?agent=NAME or ?project=DIR in the server's URL.";
                Failure::new(
                    "no_connection",
                    "This client keeps no session, so there is nothing to remember a directory by.",
                    hint,
                )
            })?;
            let (directory, now) = (shown.clone(), clock::now());
            docket
                .store
                .write(move |tx| {
                    found
                        .register(tx)
                        .and_then(|_| tx.set_working_directory(&connection, &directory, now, now - CONNECTION_LASTS))
                })
                .await?;
        }
    }
    let config = place.config.as_ref();
    Ok(json!({
        "working_directory": shown,
        "config_found": config.is_some(),
        "config_path": config.map(|config| config.path.to_string_lossy()),
        "project_info": {"name": project.name, "id": project.id},
    }))
}
