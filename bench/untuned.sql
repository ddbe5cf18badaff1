-- distinct_clerks
select o_orderstatus, count(distinct o_clerk) as clerks, count(distinct o_custkey) as buyers from orders
group by o_orderstatus order by o_orderstatus;
-- distinct_amounts
select count(distinct amount), count(distinct user_id) from events where kind <> 'view';
-- distinct_comments
select count(distinct l_comment) from lineitem where l_quantity < 20;
-- group_months
select user_id, date_trunc('month', happened) as period, sum(amount) as spent from events where kind = 'buy'
group by 1, 2 order by spent desc nulls last, 1, 2 limit 10;
-- group_having
select count(*) from (select l_partkey from lineitem group by l_partkey having max(l_quantity) - min(l_quantity) < 35) as t;
-- group_names
select p_name, p_type, count(*) as n from part join partsupp on p_partkey = ps_partkey where ps_availqty > 5000
group by p_name, p_type order by n desc, p_name, p_type limit 10;
-- group_url_kinds
select url, kind, max(happened) as latest, count(*) as n from events where amount is not null
group by url, kind order by n desc, url, kind limit 10;
-- like_suffix
select kind, count(*) as n from events where url like '%/item/1%7' group by kind order by kind;
-- like_not
select count(*) from partsupp where ps_comment not like '%slyly%final%' and ps_comment like '%pinto%';
-- regex_digits
select regexp_replace(c_phone, '-[0-9]+-[0-9]+-[0-9]+$', '') as code, count(*) as n from customer group by 1 order by code;
-- text_position
select count(*), sum(strpos(o_comment, 'the')), max(replace(o_clerk, '0', '')) from orders;
-- window_gaps
select count(*) from (
    select o_orderdate - lag(o_orderdate) over (partition by o_custkey order by o_orderdate, o_orderkey) as gap
    from orders) as t where gap > 400;
-- window_tiles
select tile, min(c_acctbal) as least, count(*) as n from (
    select c_acctbal, ntile(10) over (partition by c_nationkey order by c_acctbal, c_custkey) as tile from customer) as t
group by tile order by tile;
-- window_first
select count(*) from (
    select kind, first_value(kind) over (partition by url order by happened, event_id
        rows between unbounded preceding and unbounded following) as opening from events) as t where kind = opening;
-- top_computed
select l_orderkey, l_linenumber, l_extendedprice * (1 - l_discount) as net from lineitem
order by net desc, l_orderkey, l_linenumber limit 50;
-- top_recent
select event_id, happened, url from events where kind = 'cart' order by happened desc, event_id limit 20;
-- sort_sparse
select event_id, user_id from events order by user_id nulls first, event_id limit 5 offset 3000000;
-- rollup_orders
select o_orderpriority, o_orderstatus, extract(month from o_orderdate) as ordered, count(*) as n from orders
group by rollup (o_orderpriority, o_orderstatus, extract(month from o_orderdate)) order by n desc, 1, 2, 3 limit 20;
-- grouping_sets
select l_suppkey, l_shipmode, sum(l_quantity) as total from lineitem
group by grouping sets ((l_suppkey), (l_shipmode), (l_suppkey, l_shipmode)) order by total desc, 1, 2 limit 10;
-- intersect_pairs
select count(*) from (
    select l_partkey, l_suppkey from lineitem where l_returnflag = 'R'
    intersect select ps_partkey, ps_suppkey from partsupp where ps_supplycost < 300) as t;
-- except_sparse
select count(*) from (select user_id from users except select user_id from events where amount > 800) as t;
-- self_lines
select count(*) from lineitem as a join lineitem as b
on a.l_orderkey = b.l_orderkey and a.l_shipmode = b.l_shipmode and a.l_linenumber < b.l_linenumber;
-- self_sparse
select count(*) from events as a join events as b on a.user_id = b.user_id and a.happened::date = b.happened::date
where a.kind = 'buy' and b.kind = 'cart' and a.amount > 900 and b.amount > 900;
-- join_star
select n_name, p_mfgr, sum(ps_supplycost * ps_availqty) as stock
from partsupp join part on ps_partkey = p_partkey join supplier on ps_suppkey = s_suppkey
    join nation on s_nationkey = n_nationkey
where p_size > 20 group by 1, 2 order by stock desc limit 10;
-- join_idle
select country, count(*) as n from users as u
where not exists (select 1 from events as e where e.user_id = u.user_id and e.kind = 'buy')
group by country order by n desc, country limit 10;
-- lookup_line
select l_linenumber, l_comment from lineitem where l_orderkey = 4500003 order by l_linenumber;
-- lookup_name
select c_custkey, c_address from customer where c_name = 'Customer#000123456';
-- lookup_event
select count(*), max(url) from events where event_id between 4000000000000000000 and 4000100000000000000;
-- flights_recovery
select case when dep_delay > 60 then 'late' when dep_delay > 0 then 'behind' else 'early' end as departure,
    count(*) as n, sum(dep_delay - arr_delay) as regained from flights where distance > 500 group by 1 order by departure;
-- flights_worst
select fl_date, distance, arr_delay from (
    select fl_date, distance, arr_delay, rank() over (partition by fl_date order by arr_delay desc nulls last) as place
    from flights) as t where place = 1 order by fl_date, distance;
