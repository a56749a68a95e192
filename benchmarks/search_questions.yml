# Model-labelled. Each question has a pattern that the label of a right answer matches in full.
# Weights may be tuned on `tuning`, and never on `held out`.
tuning:
  shop:
    how much has each client spent overall: 'Customer lifetime value|.*lifetime_value'
    surname: '.*\.last_name'
    paid by card: 'orders\.credit_card_amount'
    revenue without returns: 'Net sales'
  jaffle-shop:
    store opening day: '.*locations\.opened_date|.*\.opened_at'
    most recent purchase of a buyer: 'customers\.last_ordered_at'
    new or returning: 'customers\.customer_type'
    how many beverages in an order: 'orders\.count_drink_items'
  stripe:
    monthly recurring revenue: 'stripe__subscription_item_mrr_report(\..*mrr)?'
    outstanding amount on an invoice: '.*invoice.*\.amount_remaining|.*\.total_amount_remaining'
    when was the subscription cancelled: '.*subscription.*\.canceled_at'
    client zip code: '.*customer.*postal_code'
  tuva:
    how long was the patient in hospital: '.*\.length_of_stay'
    dob: '.*\.birth_date'
    readmitted within 30 days: '.*readmit_30_flag'
    per member per month cost by payer: 'financial_pmpm__pmpm_payer(_plan)?(\.total_paid)?'
  mattermost:
    MAU: '.*\.(monthly_active_users|mau)'
    net promoter score: '(.*\.)?(fct_nps_score|nps_.*score|.*nps.*\.score)'
    when does the licence expire: '.*licen[sc]e.*\.(license_)?expir(e|es|y|ation)_(at|date)'
    server OS: '.*\.(server_)?operating_system'
held out:
  shop:
    how many purchases per buyer: 'customers\.number_of_orders'
    earliest purchase date: 'customers\.first_order'
    coupon payments: 'orders\.voucher_amount'
    custmer e-mail: '.*customers\.email'
  jaffle-shop:
    VAT percentage at each shop: '.*(locations|stores)\.tax_rate'
    customer spending before tax: 'customers\.lifetime_spend_pretax'
    supplies that go off: '.*\.(is_)?perishable(_supply)?'
    cost of goods for an order: 'orders\.order_cost'
  stripe:
    chargebacks we lost: '.*dispute_amount_lost'
    customers who are behind on payments: '.*\.(customer_)?(is_)?delinquent'
    daily revenue: '.*\.total_daily_sales_amount'
    avg invoice amt: '.*\.average_invoice_amount'
  tuva:
    emergency room visits: 'semantic_layer__fact_ed_visits|emergency_department__encounter_grain|ed_classification__summary|.*\.ed_flag'
    patient gender: '.*(patient|eligibility|member).*\.(sex|gender)'
    savings from switching to generic drugs: 'pharmacy__brand_generic_opportunity(\..*opportunity)?|.*\.generic_available_total_opportunity'
    SSN: '.*\.social_security_number'
  mattermost:
    annual recurring revenue by account per day: '(.*\.)?account_daily_arr(_deltas)?(\..*arr.*)?'
    number of seats on a license: '.*\.(licensed_seats|.*license.*seats|seats)|.*licen.*\.(number_of_)?users'
    deals that we won: '(.*\.)?rpt_won_opportunities|.*opportunit.*\.is_?won'
    how long a ticket takes to close: '.*\.lead_time_in_days|.*\.(full_)?resolution_time.*'
