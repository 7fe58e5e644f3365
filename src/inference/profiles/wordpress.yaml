name: WordPress
detect: ["{prefix}options", "{prefix}posts", "{prefix}postmeta"]
configuration: ["{prefix}options", "{prefix}site", "{prefix}sitemeta", "{prefix}blogs"]
sessions: ["{prefix}woocommerce_sessions"]
queues: ["{prefix}actionscheduler_actions", "{prefix}actionscheduler_claims", "{prefix}actionscheduler_logs"]
built_in_rows:
  - {table: "{prefix}usermeta", where: "meta_key LIKE '%capabilities' AND meta_value LIKE '%administrator%'", rows: 1}
  # The default category.
  - {table: "{prefix}terms", where: term_id = 1}
  # Themes and menus are stored as posts.
  - table: "{prefix}posts"
    where: >-
      post_type IN ('wp_template', 'wp_template_part', 'wp_global_styles', 'wp_navigation', 'nav_menu_item', 'custom_css')
    rows: 500
links:
  - {child: "{prefix}posts", columns: [post_author], parent: "{prefix}users", when: post_author <> 0}
  - {child: "{prefix}posts", columns: [post_parent], parent: "{prefix}posts", when: post_parent <> 0}
  - {child: "{prefix}postmeta", columns: [post_id], parent: "{prefix}posts", gather: always}
  - {child: "{prefix}usermeta", columns: [user_id], parent: "{prefix}users", gather: always}
  - {child: "{prefix}comments", columns: [comment_post_ID], parent: "{prefix}posts"}
  - {child: "{prefix}comments", columns: [comment_parent], parent: "{prefix}comments", when: comment_parent <> 0}
  - {child: "{prefix}comments", columns: [user_id], parent: "{prefix}users", when: user_id <> 0}
  - {child: "{prefix}commentmeta", columns: [comment_id], parent: "{prefix}comments", gather: always}
  - {child: "{prefix}termmeta", columns: [term_id], parent: "{prefix}terms", gather: always}
  - {child: "{prefix}term_taxonomy", columns: [term_id], parent: "{prefix}terms", gather: always}
  - {child: "{prefix}term_taxonomy", columns: [parent], parent: "{prefix}terms", when: parent <> 0}
  - {child: "{prefix}term_relationships", columns: [object_id], parent: "{prefix}posts", gather: always}
  - {child: "{prefix}term_relationships", columns: [term_taxonomy_id], parent: "{prefix}term_taxonomy"}
  # A featured image.
  - child: "{prefix}postmeta"
    columns: [meta_value]
    prefix: ""
    parent: "{prefix}posts"
    when: meta_key = '_thumbnail_id'
    doubtful: true
after_copy: wp cache flush && wp transient delete --all
