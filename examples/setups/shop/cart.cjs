exports.total = (items) => items.reduce((sum, item) => sum + item.cents, 0);

exports.shipping = (totalCents) => (totalCents === 0 ? 0 : 499);
