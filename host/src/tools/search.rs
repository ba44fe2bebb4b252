//! The `search` set.

use docket_search::{GetIndexingStatus, IndexRepository, SearchCode};

use super::Tool;
use super::arguments::arguments;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "search_code",
            "Find definitions and uses in your project by identifier or words. Lexical, and always fresh.",
            docket_search::search,
            arguments!(SearchCode { query, file_type = "Such as rs", directory, limit, repository_id })
                .and(&["project_id"]),
        ),
        Tool::new(
            "index_repository",
            "Build or rebuild the index now. search_code does so by itself.",
            docket_search::index,
            arguments!(IndexRepository {
                repo_path = "Another worktree of your project",
                force_reindex,
                background = "Return a job_id at once",
                timeout_s,
            })
            .and(&["project_id"]),
        ),
        Tool::new(
            "get_indexing_status",
            "An indexing run's progress.",
            docket_search::indexing_status,
            arguments!(GetIndexingStatus { job_id, cancel }),
        ),
    ]
}
