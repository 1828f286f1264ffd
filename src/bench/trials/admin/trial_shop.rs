//! One trial's own shop: a fresh state on a port of its own, offering its pages or its API.

use std::sync::Arc;

use anyhow::{Result, ensure};
use url::Url;

use super::{by_api, by_browser};
use crate::agents::{Assignment, Attempt, Ending};
use crate::bench::practice::ServedSite;
use crate::bench::trials::scripted;
use net::{self, AllowedHost, Policy};
use results::trials::{Grade, Trial};
use server::methods::{Spec, Work};
use site::admin::cases::Case;
use site::admin::{Interface, Shop};

pub(crate) struct TrialShop {
    /// Where the agent is told to start.
    pub url: Url,
    case: Arc<Case>,
    shop: Shop,
    site: ServedSite,
}

impl TrialShop {
    pub(crate) async fn open(case: &Arc<Case>, method: &Spec) -> Result<Self> {
        let interface = if method.work == Work::Api { Interface::Api } else { Interface::Ui };
        let shop = Shop::new(case.start.clone());
        let site = ServedSite::serve(shop.router(interface), 0).await?;
        let url = site.locate(Interface::Ui.entrance())?;
        let trial_shop = Self { url, case: case.clone(), shop, site };
        trial_shop.check(interface).await?;
        Ok(trial_shop)
    }

    /// The condition holds: only `open` answers, and the records are untouched.
    async fn check(&self, open: Interface) -> Result<()> {
        let client = net::service_client(&self.url)?;
        for interface in Interface::ALL {
            let status = client.get(self.site.locate(interface.entrance())?).send().await?.status();
            ensure!(
                status.is_success() == (interface == open),
                "{} gave {status}",
                interface.entrance()
            );
        }
        ensure!(*self.shop.data() == self.case.start, "its records were not clean");
        Ok(())
    }

    /// This shop can be reached, and no other trial's.
    pub(crate) fn policy(&self) -> Policy {
        let own_sites = Vec::from_iter(AllowedHost::of(&self.url));
        Policy { allowed: own_sites.clone(), allowed_only: true, own_sites, ..Policy::default() }
    }

    /// The scripted agent's attempt. It is told what the goal tells, and sees no record but through
    /// its tools.
    pub(crate) async fn script(&self, assignment: &Assignment) -> (Attempt, Option<String>) {
        let (kind, given) = (self.case.kind, &self.case.given);
        let walk = async |client: &_| match assignment.method.calls_for {
            Some(calls_for) => by_browser::walk(client, kind, given, calls_for, &self.url).await,
            None => by_api::walk(client, kind, given).await,
        };
        scripted::attempt(assignment, async |client| walk(client).await.map(|()| None)).await
    }

    /// Grades by the records alone. An agent that was cut off keeps that outcome unless its work
    /// was done.
    pub(crate) fn grade(&self, row: &mut Trial, ending: &Ending, dead_end: Option<String>) {
        let earlier = match ending {
            Ending::Finished => {
                row.outcome = Grade::Wrong;
                dead_end
            }
            Ending::TurnLimit | Ending::TimeLimit => row.reason.take(),
            _ => return,
        };
        row.difference = self.case.differences(&self.shop.data());
        if row.difference.is_empty() {
            (row.outcome, row.reason) = (Grade::Correct, None);
        } else {
            let reasons = earlier.into_iter().chain(row.difference.iter().map(ToString::to_string));
            row.reason = Some(Vec::from_iter(reasons).join("; "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use server::methods::Mode;
    use site::admin::cases::CaseKind;

    async fn trial_shop(method: &str) -> TrialShop {
        let data = site::admin::load_data(None, 1).unwrap();
        let case = Arc::new(Case::new(CaseKind::OldestOrder, &data).unwrap());
        let registry = crate::skills::registry();
        TrialShop::open(&case, registry.select(Mode::Serve, &[method]).unwrap()[0]).await.unwrap()
    }

    #[tokio::test]
    async fn the_check_fails_for_the_other_interface_and_for_a_used_shop() {
        for (method, open, shut) in [
            ("admin-api", Interface::Api, Interface::Ui),
            ("playwright-mcp", Interface::Ui, Interface::Api),
        ] {
            let trial_shop = trial_shop(method).await;
            assert!(trial_shop.check(open).await.is_ok() && trial_shop.check(shut).await.is_err());
            *trial_shop.shop.data() = trial_shop.case.end.clone();
            assert!(trial_shop.check(open).await.is_err());
        }
    }

    #[tokio::test]
    async fn a_trial_that_ran_out_of_turns_is_correct_only_if_its_work_was_done() {
        let trial_shop = trial_shop("admin-api").await;
        let graded = || {
            let mut row = Trial { outcome: Grade::Limit, ..Trial::default() };
            trial_shop.grade(&mut row, &Ending::TurnLimit, None);
            (row.outcome, row.difference.len())
        };
        assert_eq!(graded(), (Grade::Limit, 1));
        *trial_shop.shop.data() = trial_shop.case.end.clone();
        assert_eq!(graded(), (Grade::Correct, 0));
    }
}
