//! `verify` and `gc`.

use super::{Context, FAILURE, Status};
use crate::view::maintenance as view;
use crate::{Result, maintenance};

pub fn verify(context: &mut Context) -> Result<Status> {
    let report = maintenance::verify(&context.project.store)?;
    context.report(&report, |_| view::verified(&report)).map(|status| if report.ok { status } else { FAILURE })
}

pub fn gc(context: &mut Context) -> Result<Status> {
    let collected = maintenance::collect_garbage(&context.project.store)?;
    context.report(&collected, |_| view::collected(&collected))
}
