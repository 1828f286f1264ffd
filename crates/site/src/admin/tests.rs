//! Holds the generated data to what the tasks assume of it, and the grading to the data.

use proptest::prelude::*;
use serde_json::json;

use super::cases::{Case, CaseKind};
use super::data::{OrderStatus, ReviewStatus};
use super::resources::{PAGE_SIZE, Resource, ReviewFilter, ReviewRow, View};
use super::{generate, load};

const KINDS: [CaseKind; 4] =
    [CaseKind::Smith, CaseKind::CancelOrder, CaseKind::OldestOrder, CaseKind::OneStar];

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..testing::seeded() })]

    #[test]
    fn every_seed_poses_every_task_with_its_near_misses(seed: u64) {
        let data = generate::data(seed);
        prop_assert_eq!((data.customers.len(), data.orders.len(), data.reviews.len()), (900, 600, 324));
        let changes = KINDS.map(|kind| Case::new(kind, &data).unwrap().differences(&data));
        prop_assert_eq!(changes.each_ref().map(Vec::len), [5, 1, 1, 6]);

        let order = &data.orders[&changes[0][0].id];
        let smith = &data.customers[&order.customer_id];
        let theirs = || data.orders.values().filter(|other| other.customer_id == smith.id);
        prop_assert!(theirs().any(|other| other.date > order.date));
        prop_assert_eq!(theirs().filter(|other| other.status == OrderStatus::Ordered).count(), 3);
        prop_assert!(data.customers.values().filter(|other| other.name() == smith.name()).count() > 1);

        let filter = ReviewFilter { customer_id: Some(smith.id), ..ReviewFilter::default() };
        let first_page = json!(ReviewRow::list(&data, &filter, &View::default()).unwrap().items);
        let shown = first_page.as_array().unwrap().iter().filter(|review| review["status"] == "pending");
        prop_assert_eq!(shown.count(), 2);
        prop_assert!(data.open_orders().count() > 2 * PAGE_SIZE);
    }

    #[test]
    fn saved_data_loads_as_it_was(seed: u64) {
        let data = generate::data(seed);
        let mut saved = json!(data);
        for table in saved.as_object_mut().unwrap().values_mut() {
            *table = table.as_object().unwrap().values().cloned().collect();
        }
        prop_assert!(load::parse(&saved.to_string()).unwrap() == data);
    }
}

#[test]
fn a_difference_is_missing_where_a_change_was_due_and_else_collateral() {
    let case = Case::new(CaseKind::OneStar, &generate::data(1)).unwrap();
    assert_eq!(case.differences(&case.end), []);

    let due = case.differences(&case.start)[0].id;
    let mut found = case.end.clone();
    found.reviews.get_mut(&due).unwrap().status = ReviewStatus::Accepted;
    let city = std::mem::take(&mut found.customers.get_mut(&7).unwrap().city);
    assert_eq!(
        Vec::from_iter(case.differences(&found).iter().map(ToString::to_string)),
        [
            format!(r#"collateral: customer 7 has city "", not "{city}""#),
            format!(r#"missing: review {due} has status "accepted", not "rejected""#),
        ]
    );
}
